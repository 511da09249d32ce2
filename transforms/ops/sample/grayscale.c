#include "transforms/ops/op.h"
#include "transforms/pixels/color.h"

static bool apply(const void *params, Sample *sample, SampleContext *context, Error *error) {
    (void)params;
    Rgb image;
    if (!op_take_rgb(&image, sample, context, error))
        return false;
    color_grayscale(&image);
    return true;
}

const Op op_grayscale = {
    .name = "grayscale",
    .help = "Makes the image grey, and keeps its three channels.",
    .args = (const Arg[]){{0}},
    .infer = op_infer_rgb,
    .apply = apply,
};
