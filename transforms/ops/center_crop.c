#include <math.h>

#include "transforms/op.h"

typedef struct {
    Ints size;
} Params;

static const Arg args[] = {
    ARG(Params, size, ARG_INTS, "a size for each axis before the channels, or one for all", .bare = true,
        .min = 1, .max = OP_MAX_SIZE),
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
    for (int axis = 0; axis < op_spatial_rank(&sample->shape); axis++) {
        wanted.sizes[axis] = op_size_at(params->size, axis);
        int64_t excess = sample->shape.sizes[axis] - wanted.sizes[axis];
        // torchvision rounds the half to even.
        if (excess > 0 &&
            !sample_crop(sample, axis, llrint((double)excess / 2), wanted.sizes[axis], context, error))
            return false;
        before[axis] = max64(-excess, 0) / 2;
    }
    return sample_pad(sample, &wanted, before, 0, context, error);
}

const Op op_center_crop = {"center_crop",
                           "Takes the middle, as torchvision does. What is too small gets a border of zeros.",
                           args,
                           sizeof(Params),
                           .infer = infer,
                           .apply = apply,
                           .is_geometric = true};
