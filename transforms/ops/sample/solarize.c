#include "transforms/ops/op.h"
#include "transforms/pixels/tone.h"

typedef struct {
    int64_t threshold;
} Params;

static const Arg args[] = {
    ARG(Params, threshold, ARG_INT, "the lowest level that is inverted, from 0 to 255", .fallback = "128",
        .bare = true, .min = 0, .max = 255),
    {0},
};

static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    Rgb image;
    if (!op_take_rgb(&image, sample, context, error))
        return false;
    tone_solarize(&image, (int)params->threshold);
    return true;
}

const Op op_solarize = {
    .name = "solarize",
    .help = "Inverts the bright levels of each channel.",
    .args = args,
    .params_size = sizeof(Params),
    .infer = op_infer_rgb,
    .apply = apply,
};
