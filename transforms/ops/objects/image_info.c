// What a detector needs to know of an image's geometry.
#include <math.h>
#include <string.h>

#include "transforms/geometry/coordinates.h"
#include "transforms/ops/op.h"

typedef struct {
    bool show_flips;
} Params;

static const Arg args[] = {
    ARG(Params, show_flips, ARG_BOOL,
        "makes the scale of a flipped axis negative; otherwise it describes the flipped original",
        .fallback = "false"),
    {0},
};

static bool check_image(const SampleSpec *spec, Error *error) {
    return shape_spatial_rank(&spec->shape) == 2 ||
           REFUSE(error, "this takes an image, as `from_field: image` gives it");
}

static Shape info_shape(void) {
    return (Shape){2, {4, 2}, "??"};
}

static bool infer_info(const void *params, SampleSpec *spec, Error *error) {
    (void)params;
    if (!check_image(spec, error))
        return false;
    if (spec->traits & TRAIT_MAY_WARP)
        return REFUSE(error,
                      "a scale and an offset cannot describe the rotations and shears of rand_augment; leave "
                      "them out with its `ops`");
    *spec = (SampleSpec){DTYPE_FLOAT32, info_shape()};
    return true;
}

static bool apply_info(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    ImagePath path;
    float(*info)[2] = scratch_alloc(context->scratch, 4 * sizeof *info, error);
    if (!info || !image_path_from_trace(&path, context->trace, context->scratch, error))
        return false;
    for (int axis = 0; axis < 2; axis++) {
        double start = (double)context->trace->shape.sizes[axis];
        double scale = axis ? path.forward.xx : path.forward.yy;
        double shift = axis ? path.forward.x0 : path.forward.y0;
        if (scale < 0 && !params->show_flips) {
            shift += scale * start;
            scale = -scale;
        }
        info[0][axis] = (float)start;
        info[1][axis] = (float)sample->shape.sizes[axis];
        info[2][axis] = (float)scale;
        // Rounding must not show in an offset of 0.
        info[3][axis] = fabs(shift) < 1e-6 ? 0 : (float)-shift;
    }
    Shape shape = info_shape();
    *sample = sample_dense(DTYPE_FLOAT32, &shape, info);
    return true;
}

const Op op_image_info = {
    .name = "image_info",
    .help = "Gives float32 [4, 2] with the original size, the output size, the scale and the offset, each as "
            "(y, x).",
    .args = args,
    .params_size = sizeof(Params),
    .infer = infer_info,
    .apply = apply_info,
    .only_measures = true,
    .reads_trace = true,
};

static bool infer_mask(const void *params, SampleSpec *spec, Error *error) {
    (void)params;
    if (!check_image(spec, error))
        return false;
    *spec = (SampleSpec){DTYPE_BOOL, shape_of_sample(2, spec->shape.sizes)};
    return true;
}

static bool apply_mask(const void *params, Sample *sample, SampleContext *context, Error *error) {
    (void)params;
    Shape shape = shape_of_sample(2, context->trace->shape.sizes);
    uint8_t *real = scratch_alloc(context->scratch, shape_elements(&shape, 0), error);
    if (!real)
        return false;
    *sample = sample_dense(DTYPE_BOOL, &shape, memset(real, true, shape_elements(&shape, 0)));
    const Trace image = *context->trace;
    *context->trace = trace_start(sample);
    return trace_replay(&image, (Follower){0}, sample, context, error);
}

const Op op_padding_mask = {
    .name = "padding_mask",
    .help = "Gives bool [H, W], which is true where the image is real, and false where it was padded.",
    .args = (const Arg[]){{0}},
    .infer = infer_mask,
    .apply = apply_mask,
    .only_measures = true,
    .reads_trace = true,
};
