#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "transforms/ops/op.h"
#include "transforms/ops/sample/rand_policy.h"
#include "transforms/pixels/color.h"
#include "transforms/pixels/tone.h"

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
    CUTOUT, // which timm lacks
    CHANGE_COUNT
} Change;

typedef enum { FLAVOR_TIMM, FLAVOR_TENSORFLOW } Flavor;
typedef enum { PIVOT_PIXEL_COUNT, PIVOT_MEAN } Pivot;

typedef struct {
    const char *policy;
    Ints fill;
    int method;
    Texts ops;
    int flavor;
    int64_t layers;
    double magnitude;
    int contrast_pivot;

    RandPolicy parsed;
    Change *allowed; // for each of `ops`
} Params;

static const char *const methods[] = {
    [WARP_BICUBIC] = "bicubic", [WARP_BILINEAR] = "bilinear", [WARP_NEAREST] = "nearest", NULL};

static const char *const flavors[] = {"timm", "tensorflow", NULL};
static const char *const pivots[] = {"pixel_count", "mean", NULL};

static bool is_timm(const Params *params) {
    return params->flavor == FLAVOR_TIMM;
}

static const char *unless_timm(const void *params) {
    return is_timm(params) ? NULL
                           : "with `flavor: tensorflow`, which takes layers and magnitude, the nearest pixel "
                             "and a fill of 128";
}

static const char *unless_tensorflow(const void *params) {
    return is_timm(params) ? "without `flavor: tensorflow`" : NULL;
}

static const Arg args[] = {
    ARG(Params, policy, ARG_TEXT, "timm's string, such as rand-m9-mstd0.5-inc1", .bare = true,
        .optional = true, .why_unused = unless_timm),
    ARG(Params, fill, ARG_INTS, "with flavor timm: the colour of what a warp uncovers",
        .fallback = "[124, 116, 104]", .min = 0, .max = 255, .why_unused = unless_timm),
    ARG(Params, method, ARG_CHOICE, "with flavor timm: the warps' filter", .fallback = "bicubic",
        .choices = methods, .why_unused = unless_timm),
    ARG(Params, ops, ARG_TEXTS, "the only ops to choose among, by the flavor's names for them",
        .optional = true),
    ARG(Params, flavor, ARG_CHOICE,
        "whose RandAugment to follow; `timm` needs a `policy`, and `tensorflow` is big_vision's randaug",
        .fallback = "timm", .choices = flavors),
    ARG(Params, layers, ARG_INT, "with flavor tensorflow: how many ops are applied", .fallback = "2",
        .min = 1, .max = 16, .why_unused = unless_tensorflow),
    ARG(Params, magnitude, ARG_NUMBER, "with flavor tensorflow: the strength of every op", .fallback = "10",
        .min = 0, .max = 30, .why_unused = unless_tensorflow),
    ARG(Params, contrast_pivot, ARG_CHOICE,
        "with flavor tensorflow: pixel_count keeps big_vision's bug in Contrast, and mean corrects it",
        .fallback = "pixel_count", .choices = pivots, .why_unused = unless_tensorflow),
    {0},
};

#define COMMON_NAMES                                                                                   \
    "AutoContrast", "Equalize", "Invert", "Posterize", "Solarize", "SolarizeAdd", "Color", "Contrast", \
        "Brightness", "Sharpness", "Rotate", "ShearX", "ShearY"

static const char *const change_names[][CHANGE_COUNT] = {
    [FLAVOR_TIMM] = {COMMON_NAMES, "TranslateXRel", "TranslateYRel"},
    [FLAVOR_TENSORFLOW] = {COMMON_NAMES, "TranslateX", "TranslateY", "Cutout"},
};

static int count_changes(const Params *params) {
    return is_timm(params) ? CUTOUT : CHANGE_COUNT;
}

static bool find_change(const Params *params, const char *name, Change *change, Error *error) {
    const char *const *names = change_names[params->flavor];
    for (*change = 0; (int)*change < count_changes(params); ++*change)
        if (strcmp(name, names[*change]) == 0)
            return true;
    return REFUSE(error, "ops cannot hold \"%s\"; %s", name,
                  text_suggest(name, names, count_changes(params)).chars);
}

static bool prepare(void *untyped, uint64_t *content_hash, Error *error) {
    (void)content_hash;
    Params *params = untyped;
    params->allowed = calloc(params->ops.count + 1, sizeof(Change));
    if (!params->allowed)
        return FAIL_NO_MEMORY(error);
    for (int i = 0; i < params->ops.count; i++)
        if (!find_change(params, params->ops.at[i], &params->allowed[i], error))
            return false;
    if (!is_timm(params))
        return true;
    if (!params->policy)
        return REFUSE(error,
                      "this needs a \"policy\", such as rand-m9-mstd0.5-inc1, or `flavor: tensorflow`");
    return rand_policy_parse(&params->parsed, params->policy, error) &&
           op_check_color(params->fill.count, "fill", error);
}

static void destroy(void *params) {
    free(((Params *)params)->allowed);
}

static bool infer(const void *untyped, SampleSpec *spec, Error *error) {
    const Params *params = untyped;
    bool may_warp = params->ops.count == 0;
    for (int i = 0; i < params->ops.count; i++)
        may_warp |= params->allowed[i] >= ROTATE && params->allowed[i] != CUTOUT;
    spec->traits |= may_warp ? TRAIT_MAY_WARP : 0;
    return op_check_rgb(spec, error);
}

static Change draw_change(const Params *params, Random *random) {
    return params->ops.count ? params->allowed[random_below(random, params->ops.count)]
                             : (Change)random_below(random, count_changes(params));
}

// 1 at the full magnitude.
static double draw_strength(const RandPolicy *policy, Random *random) {
    double magnitude = policy->is_uniform ? random_uniform(random, 0, policy->magnitude)
                                          : policy->magnitude + policy->deviation * random_normal(random);
    return fmax(0, fmin(magnitude, policy->max_magnitude)) / RAND_FULL_MAGNITUDE;
}

static const double MAX_DEGREES = 30, MAX_SHEAR = 0.3, MAX_SHIFT_SHARE = 0.45, MAX_SHIFT_PIXELS = 100,
                    MAX_CUTOUT_REACH = 40, MAX_LIFT = 110;
enum { MAX_BITS = 4, TENSORFLOW_FILL = 128 };

// The argument that the flavor's function for this change gets, or NaN if it takes none.
static double draw_amount(const Params *params, Change change, Random *random) {
    double strength = is_timm(params) ? draw_strength(&params->parsed, random)
                                      : params->magnitude / RAND_FULL_MAGNITUDE,
           either_way = random_below(random, 2) ? strength : -strength;
    bool is_increasing = is_timm(params) && params->parsed.is_increasing;
    int bits = (int)(strength * MAX_BITS), threshold = (int)(strength * TONE_LEVELS);
    switch (change) {
    case AUTO_CONTRAST:
    case EQUALIZE:
    case INVERT:
        return NAN;
    case POSTERIZE:
        if (!is_timm(params)) // TensorFlow makes any shift outside 0 to 7 one of 7
            return bits < 1 || bits > 8 ? 1 : bits;
        return is_increasing ? MAX_BITS - bits : bits;
    case SOLARIZE:
        if (!is_timm(params)) // TensorFlow casts the threshold to uint8, so magnitude 10 inverts every level
            return threshold % TONE_LEVELS;
        return (double)(is_increasing ? max64(TONE_LEVELS - threshold, 0) : min64(threshold, TONE_LEVELS));
    case SOLARIZE_ADD:
        return floor(fmin(strength * MAX_LIFT, is_timm(params) ? 128 : 255));
    case ROTATE:
        return either_way * MAX_DEGREES;
    case SHEAR_X:
    case SHEAR_Y:
        return either_way * MAX_SHEAR;
    case TRANSLATE_X:
    case TRANSLATE_Y:
        return either_way * (is_timm(params) ? MAX_SHIFT_SHARE : MAX_SHIFT_PIXELS);
    case CUTOUT:
        return floor(strength * MAX_CUTOUT_REACH);
    default:
        return is_increasing ? fmax(0.1, 1 + either_way * 0.9) : strength * 1.8 + 0.1;
    }
}

static Affine affine_of(const Params *params, Change change, double amount, const Rgb *image) {
    if (change == ROTATE)
        return warp_rotation(image, amount);
    Affine map = {.xx = 1,
                  .yy = 1,
                  .xy = change == SHEAR_X ? amount : 0,
                  .yx = change == SHEAR_Y ? amount : 0,
                  .x0 = change == TRANSLATE_X ? amount * (is_timm(params) ? (double)image->width : 1) : 0,
                  .y0 = change == TRANSLATE_Y ? amount * (is_timm(params) ? (double)image->height : 1) : 0};
    if (!is_timm(params)) {
        // TensorFlow shears about the first pixel's centre, not its corner. At magnitude 10, every tenth line
        // then falls halfway between two pixels, and takes the later one.
        const double past_half = 1e-5;
        map.x0 += past_half - map.xy / 2;
        map.y0 += past_half - map.yx / 2;
    }
    return map;
}

static bool warp(const Params *params, const Rgb *image, Affine map, SampleContext *context, Error *error) {
    uint8_t fill[RGB_CHANNELS];
    for (int channel = 0; channel < RGB_CHANNELS; channel++)
        fill[channel] = is_timm(params) ? op_size_at(params->fill, channel) : TENSORFLOW_FILL;
    return trace_warp(image, map, is_timm(params) ? params->method : WARP_NEAREST, fill, context, error);
}

// tone_lift_shadows cannot overflow with timm's amounts, but would with TensorFlow's.
static void lift_and_clip(const Rgb *image, int amount) {
    uint8_t table[TONE_LEVELS];
    for (int level = 0; level < TONE_LEVELS; level++)
        table[level] = level < TONE_LEVELS / 2 ? min64(level + amount, 255) : level;
    tone_map(image, table);
}

// big_vision takes the mean of the histogram's counts where it means that of the levels.
static void contrast_about_pixel_count(const Rgb *image, float factor) {
    int pivot = (int)min64(rgb_pixels(image) / TONE_LEVELS, 255);
    uint8_t table[TONE_LEVELS];
    for (int level = 0; level < TONE_LEVELS; level++)
        table[level] = clamp64((int)((float)pivot + factor * (float)(level - pivot)), 0, 255);
    tone_map(image, table);
}

// A square about any pixel, so it may hang over the edges.
static void cut_out(const Rgb *image, int64_t reach, SampleContext *context) {
    int64_t y = random_below(&context->random, image->height),
            x = random_below(&context->random, image->width), left = max64(x - reach, 0),
            right = min64(x + reach, image->width);
    for (int64_t row = max64(y - reach, 0); row < min64(y + reach, image->height); row++)
        memset(image->data + (row * image->width + left) * RGB_CHANNELS, TENSORFLOW_FILL,
               (right - left) * RGB_CHANNELS);
}

static bool apply_layer(const Params *params, const Rgb *image, SampleContext *context, Error *error) {
    Change change = draw_change(params, &context->random);
    double amount = draw_amount(params, change, &context->random);
    observe_draw(context, change_names[params->flavor][change], amount);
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
        tone_posterize(image, (int)amount);
        return true;
    case SOLARIZE:
        tone_solarize(image, (int)amount);
        return true;
    case SOLARIZE_ADD:
        (amount <= 128 ? tone_lift_shadows : lift_and_clip)(image, (int)amount);
        return true;
    case COLOR:
        color_saturation(image, amount);
        return true;
    case CONTRAST:
        if (is_timm(params) || params->contrast_pivot == PIVOT_MEAN)
            color_contrast(image, amount);
        else
            contrast_about_pixel_count(image, (float)amount);
        return true;
    case BRIGHTNESS:
        color_brightness(image, amount);
        return true;
    case SHARPNESS:
        return color_sharpness(image, amount, context->scratch, error);
    case CUTOUT:
        cut_out(image, (int64_t)amount, context);
        return true;
    default:
        return warp(params, image, affine_of(params, change, amount, image), context, error);
    }
}

static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    Rgb image = {0};
    int64_t layers = is_timm(params) ? params->parsed.layers : params->layers;
    for (int layer = 0; layer < layers; layer++) {
        if (is_timm(params) && random_uniform(&context->random, 0, 1) >= params->parsed.probability)
            continue;
        if (!image.data && !op_take_rgb(&image, sample, context, error))
            return false;
        if (!apply_layer(params, &image, context, error))
            return false;
    }
    return true;
}

const Op op_rand_augment = {
    .name = "rand_augment",
    .help = "Applies random changes of tone, colour and geometry, as timm or big_vision does.",
    .args = args,
    .params_size = sizeof(Params),
    .prepare = prepare,
    .destroy = destroy,
    .infer = infer,
    .apply = apply,
    .is_random = true,
    .is_geometric = true,
    .may_uncover = true,
};
