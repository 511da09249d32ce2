#include <math.h>

#include "transforms/ops/op.h"
#include "transforms/pixels/rgb.h"

enum { QUANTILE_BITS = 12, QUANTILES = 1 << QUANTILE_BITS };

typedef struct {
    double probability;
    Numbers area, aspect;
    int mode;
    Ints value;

    uint8_t noise_levels[RGB_CHANNELS][QUANTILES];
} Params;

enum { MODE_AUTO, MODE_PIXEL, MODE_CONST };

static const char *const modes[] = {"auto", "pixel", "const", NULL};

static const Arg args[] = {
    ARG(Params, probability, ARG_NUMBER, "how often to erase", .fallback = "0.5", .bare = true, .min = 0,
        .max = 1),
    ARG(Params, area, ARG_NUMBERS, "the range of the box's share of the image",
        .fallback = "[0.02, 0.3333333333333333]", .min = 0, .max = 1),
    ARG(Params, aspect, ARG_NUMBERS, "the range of its height over its width",
        .fallback = "[0.3, 3.3333333333333335]", .min = 0.001, .max = 1000),
    ARG(Params, mode, ARG_CHOICE,
        "`pixel` fills the box with noise, and `const` with one colour; auto is `pixel` unless `value` is "
        "set",
        .fallback = "auto", .choices = modes),
    ARG(Params, value, ARG_INTS, "the colour for mode `const`; by default ImageNet's mean", .optional = true,
        .min = 0, .max = 255),
    {0},
};

// Evenly spaced quantiles of each channel's normal distribution, so that a draw is one look-up.
static void fill_noise_levels(Params *params) {
    enum { FAR_BELOW_BLACK = -400 };
    for (int channel = 0; channel < RGB_CHANNELS; channel++) {
        double std = rgb_imagenet_std[channel], share = 0;
        int level = FAR_BELOW_BLACK;
        for (int quantile = 0; quantile < QUANTILES; quantile++) {
            while (share < (quantile + 0.5) / QUANTILES && level < 255) {
                double z = (++level - rgb_imagenet_mean[channel]) / std;
                share += random_exp(-z * z / 2) / (std * sqrt(2 * M_PI));
            }
            params->noise_levels[channel][quantile] = max64(level, 0);
        }
    }
}

static void fill_with_noise(const Params *params, uint8_t *pixel, int64_t count, Random *random) {
    // SplitMix64, since a Philox draw for each pixel would cost more than the rest of the recipe.
    for (uint64_t state = random_bits(random); count > 0; count--) {
        uint64_t bits = mix64(state += GOLDEN_RATIO);
        for (int channel = 0; channel < RGB_CHANNELS; channel++, bits >>= QUANTILE_BITS)
            *pixel++ = params->noise_levels[channel][bits % QUANTILES];
    }
}

static void fill_with_color(uint8_t *pixels, int64_t count, Ints value) {
    for (int channel = 0; channel < RGB_CHANNELS; channel++) {
        uint8_t level = value.count ? op_size_at(value, channel) : llrint(rgb_imagenet_mean[channel]);
        for (int64_t i = 0; i < count; i++)
            pixels[i * RGB_CHANNELS + channel] = level;
    }
}

static bool prepare(void *untyped, uint64_t *content_hash, Error *error) {
    (void)content_hash;
    Params *params = untyped;
    fill_noise_levels(params);
    if (params->value.count && params->mode == MODE_PIXEL)
        return REFUSE(error, "`mode: pixel` fills with noise and takes no value");
    return op_check_range(params->area, "area", error) && op_check_range(params->aspect, "aspect", error) &&
           (!params->value.count || op_check_color(params->value.count, "value", error));
}

// timm's distribution. False if no try fits.
static bool draw_box(Region *box, const Params *params, const int64_t *sizes, Random *random) {
    enum { TRIES = 10 };
    const double *areas = params->area.at, *aspects = params->aspect.at;
    for (int attempt = 0; attempt < TRIES; attempt++) {
        double area = (double)(sizes[0] * sizes[1]) * random_uniform(random, areas[0], areas[1]);
        double aspect = random_exp(random_uniform(random, random_log(aspects[0]), random_log(aspects[1])));
        *box = (Region){.count = {llrint(sqrt(area * aspect)), llrint(sqrt(area / aspect))}};
        if (box->count[0] >= sizes[0] || box->count[1] >= sizes[1])
            continue;
        for (int axis = 0; axis < 2; axis++)
            box->first[axis] = random_below(random, sizes[axis] - box->count[axis] + 1);
        return true;
    }
    return false;
}

static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    Region box;
    Rgb image;
    if (random_uniform(&context->random, 0, 1) >= params->probability ||
        !draw_box(&box, params, sample->shape.sizes, &context->random))
        return true;
    if (!op_take_rgb(&image, sample, context, error))
        return false;
    observe_draw(context, "top", (double)box.first[0]);
    observe_draw(context, "left", (double)box.first[1]);
    observe_draw(context, "height", (double)box.count[0]);
    observe_draw(context, "width", (double)box.count[1]);
    for (int64_t y = box.first[0]; y < box.first[0] + box.count[0]; y++) {
        uint8_t *row = image.data + (y * image.width + box.first[1]) * RGB_CHANNELS;
        if (params->mode == MODE_CONST || params->value.count)
            fill_with_color(row, box.count[1], params->value);
        else
            fill_with_noise(params, row, box.count[1], &context->random);
    }
    return true;
}

const Op op_random_erase = {
    .name = "random_erase",
    .help = "Covers a random box in some images, as timm does.",
    .args = args,
    .params_size = sizeof(Params),
    .prepare = prepare,
    .infer = op_infer_rgb,
    .apply = apply,
    .is_random = true,
};
