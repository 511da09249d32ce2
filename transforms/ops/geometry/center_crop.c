#include <math.h>

#include "transforms/ops/op.h"

typedef enum { ROUND_NEAREST, ROUND_DOWN } Rounding;

static const char *const roundings[] = {"nearest", "down", NULL};

typedef struct {
    Ints size;
    int rounding;
} Params;

static const Arg args[] = {
    ARG(Params, size, ARG_INTS, "a size for each axis before the channels, or one for all", .bare = true,
        .min = 1, .max = OP_MAX_SIZE),
    ARG(Params, rounding, ARG_CHOICE,
        "how the offset is rounded; torchvision rounds halves to even, and TensorFlow down",
        .fallback = "nearest", .choices = roundings),
    {0},
};

static bool infer(const void *untyped, SampleSpec *spec, Error *error) {
    const Params *params = untyped;
    return op_take_sizes(params->size, &spec->shape, error);
}

static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    Shape wanted = sample->shape;
    int64_t before[MAX_RANK] = {0};
    for (int axis = 0; axis < shape_spatial_rank(&sample->shape); axis++) {
        wanted.sizes[axis] = op_size_at(params->size, axis);
        int64_t excess = sample->shape.sizes[axis] - wanted.sizes[axis];
        int64_t first = params->rounding == ROUND_DOWN ? excess / 2 : llrint((double)excess / 2);
        if (excess > 0 && !trace_crop(sample, axis, first, wanted.sizes[axis], context, error))
            return false;
        before[axis] = max64(-excess, 0) / 2;
    }
    return trace_pad(sample, &wanted, before, (Numbers){(double[]){0}, 1}, context, error);
}

const Op op_center_crop = {
    .name = "center_crop",
    .help = "Takes the middle of an image. One that is too small gets a border of zeros.",
    .args = args,
    .params_size = sizeof(Params),
    .infer = infer,
    .apply = apply,
    .is_geometric = true,
    .may_uncover = true,
};
