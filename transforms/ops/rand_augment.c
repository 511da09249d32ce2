#include <math.h>
#include <string.h>

#include "base/text.h"
#include "transforms/color.h"
#include "transforms/op.h"
#include "transforms/rand_policy.h"
#include "transforms/tone.h"
#include "transforms/warp.h"

typedef struct {
    const char *policy;
    Ints fill;
    int method;
    Texts ops;
} Params;

static const char *const methods[] = {
    [WARP_BICUBIC] = "bicubic", [WARP_BILINEAR] = "bilinear", [WARP_NEAREST] = "nearest", NULL};

static const Arg args[] = {
    ARG(Params, policy, ARG_TEXT, "timm's string, such as rand-m9-mstd0.5-inc1", .bare = true),
    ARG(Params, fill, ARG_INTS, "the colour of what a warp uncovers", .fallback = "[124, 116, 104]", .min = 0,
        .max = 255),
    ARG(Params, method, ARG_CHOICE, "the warps' filter", .fallback = "bicubic", .choices = methods),
    ARG(Params, ops, ARG_TEXTS, "choose among these alone, by timm's names", .optional = true),
    {0},
};

typedef enum {
    AUTO_CONTRAST,
    EQUALIZE,
    INVERT,
    POSTERIZE,
    SOLARIZE,
    SOLARIZE_ADD,
    COLOR,
    CONTRAST,
    BRIGHTNESS,
    SHARPNESS,
    ROTATE,
    SHEAR_X,
    SHEAR_Y,
    TRANSLATE_X,
    TRANSLATE_Y,
    CHANGE_COUNT
} Change;

static const char *const change_names[CHANGE_COUNT] = {
    "AutoContrast", "Equalize", "Invert",   "Posterize",     "Solarize",
    "SolarizeAdd",  "Color",    "Contrast", "Brightness",    "Sharpness",
    "Rotate",       "ShearX",   "ShearY",   "TranslateXRel", "TranslateYRel"};

// CHANGE_COUNT if there is none.
static Change find_change(const char *name) {
    Change change = 0;
    while (change < CHANGE_COUNT && strcmp(name, change_names[change]) != 0)
        change++;
    return change;
}

static bool infer(const void *untyped, SampleSpec *spec, Error *error) {
    const Params *params = untyped;
    RandPolicy policy;
    for (int i = 0; i < params->ops.count; i++)
        if (find_change(params->ops.at[i]) == CHANGE_COUNT)
            return REFUSE(error, "ops cannot hold \"%s\"; %s", params->ops.at[i],
                          text_suggest(params->ops.at[i], change_names, CHANGE_COUNT).chars);
    return rand_policy_parse(&policy, params->policy, error) &&
           rgb_check_color(params->fill.count, "fill", error) && rgb_check_spec(spec, error);
}

static Change draw_change(Texts allowed, Random *random) {
    return allowed.count ? find_change(allowed.at[random_below(random, allowed.count)])
                         : (Change)random_below(random, CHANGE_COUNT);
}

// 1 at the full magnitude.
static double draw_strength(const RandPolicy *policy, Random *random) {
    double magnitude = policy->is_uniform ? random_uniform(random, 0, policy->magnitude)
                                          : policy->magnitude + policy->deviation * random_normal(random);
    return fmax(0, fmin(magnitude, policy->most_magnitude)) / RAND_FULL_MAGNITUDE;
}

static Affine affine_of(Change change, double strength, const Rgb *image) {
    if (change == ROTATE)
        return warp_rotation(image, strength * 30);
    return (Affine){.xx = 1,
                    .yy = 1,
                    .xy = change == SHEAR_X ? strength * 0.3 : 0,
                    .yx = change == SHEAR_Y ? strength * 0.3 : 0,
                    .x0 = change == TRANSLATE_X ? strength * 0.45 * (double)image->width : 0,
                    .y0 = change == TRANSLATE_Y ? strength * 0.45 * (double)image->height : 0};
}

static bool warp(const Params *params, const Rgb *image, Affine map, Scratch *scratch, Error *error) {
    uint8_t fill[RGB_CHANNELS];
    for (int channel = 0; channel < RGB_CHANNELS; channel++)
        fill[channel] = op_size_at(params->fill, channel);
    return warp_affine(image, map, params->method, fill, scratch, error);
}

static bool apply_layer(const Params *params, const RandPolicy *policy, const Rgb *image,
                        SampleContext *context, Error *error) {
    Change change = draw_change(params->ops, &context->random);
    double strength = draw_strength(policy, &context->random),
           either_way = random_below(&context->random, 2) ? strength : -strength,
           factor = policy->is_increasing ? fmax(0.1, 1 + either_way * 0.9) : strength * 1.8 + 0.1;
    int bits = (int)(strength * 4), threshold = (int)fmin(strength * TONE_LEVELS, TONE_LEVELS);
    switch (change) {
    case AUTO_CONTRAST:
        tone_autocontrast(image);
        return true;
    case EQUALIZE:
        tone_equalize(image);
        return true;
    case INVERT:
        tone_solarize(image, 0);
        return true;
    case POSTERIZE:
        tone_posterize(image, policy->is_increasing ? 4 - bits : bits);
        return true;
    case SOLARIZE:
        tone_solarize(image, policy->is_increasing ? TONE_LEVELS - threshold : threshold);
        return true;
    case SOLARIZE_ADD:
        tone_lift_shadows(image, (int)fmin(strength * 110, 128));
        return true;
    case COLOR:
        color_saturation(image, factor);
        return true;
    case CONTRAST:
        color_contrast(image, factor);
        return true;
    case BRIGHTNESS:
        color_brightness(image, factor);
        return true;
    case SHARPNESS:
        return color_sharpness(image, factor, context->scratch, error);
    default:
        return warp(params, image, affine_of(change, either_way, image), context->scratch, error);
    }
}

static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    RandPolicy policy = {0};
    Rgb image = {0};
    if (!rand_policy_parse(&policy, params->policy, error))
        return false;
    for (int layer = 0; layer < policy.layers; layer++) {
        if (random_uniform(&context->random, 0, 1) >= policy.probability)
            continue;
        if (!image.data && !rgb_from_sample(&image, sample, context, error))
            return false;
        if (!apply_layer(params, &policy, &image, context, error))
            return false;
    }
    return true;
}

const Op op_rand_augment = {"rand_augment",
                            "Applies random changes of tone, colour and geometry, as timm does.",
                            args,
                            sizeof(Params),
                            .infer = infer,
                            .apply = apply,
                            .is_geometric = true};
