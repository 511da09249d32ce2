#include "transforms/ops/op.h"
#include "transforms/pixels/blur.h"

typedef struct {
    int64_t kernel;
    Numbers sigma;
} Params;

static const Arg args[] = {
    ARG(Params, kernel, ARG_INT, "the odd number of taps along each axis", .bare = true, .min = 1,
        .max = BLUR_MAX_TAPS),
    ARG(Params, sigma, ARG_NUMBERS, "the standard deviation in pixels, or a range to draw it from",
        .fallback = "[0.1, 2]", .min = 0.001, .max = 1000),
    {0},
};

static bool prepare(void *untyped, uint64_t *content_hash, Error *error) {
    (void)content_hash;
    const Params *params = untyped;
    if (params->kernel % 2 == 0)
        return REFUSE(error, "kernel must be odd, so that it has a centre; try %" PRId64, params->kernel + 1);
    return params->sigma.count == 1 || op_check_range(params->sigma, "sigma", error);
}

static bool draws(const void *untyped) {
    const Params *params = untyped;
    return params->sigma.count == 2 && params->sigma.at[0] < params->sigma.at[1];
}

static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    double sigma = params->sigma.at[0];
    if (draws(params)) {
        sigma = random_uniform(&context->random, sigma, params->sigma.at[1]);
        observe_draw(context, "sigma", sigma);
    }
    Rgb image;
    if (!op_take_rgb(&image, sample, context, error))
        return false;
    uint8_t *blurred = scratch_alloc(context->scratch, rgb_pixels(&image) * RGB_CHANNELS, error);
    if (!blurred || !blur_gaussian(blurred, &image, (int)params->kernel, sigma, context->scratch, error))
        return false;
    *sample = sample_dense(sample->dtype, &sample->shape, blurred);
    return true;
}

const Op op_gaussian_blur = {
    .name = "gaussian_blur",
    .help = "Blurs the image by a random amount, as torchvision does.",
    .args = args,
    .params_size = sizeof(Params),
    .prepare = prepare,
    .infer = op_infer_rgb,
    .apply = apply,
    .draws = draws,
};
