#include <string.h>

#include "transforms/op.h"

static Shape result_shape(const Shape *shape) {
    return shape->rank > 1 ? shape_of_sample(1, (int64_t[]){op_spatial_rank(shape)}) : (Shape){0};
}

static bool infer(const void *params, SampleSpec *spec, Error *error) {
    (void)params;
    if (spec->dtype != DTYPE_BYTES && spec->shape.rank == 0)
        return REFUSE(error, "a scalar has no size");
    *spec = (SampleSpec){.dtype = DTYPE_INT64, .shape = result_shape(&spec->shape)};
    return true;
}

static bool apply(const void *params, Sample *sample, SampleContext *context, Error *error) {
    (void)params;
    Shape shape = result_shape(&sample->shape);
    int64_t *sizes = scratch_alloc(context->scratch, sizeof sample->shape.sizes, error);
    if (sizes)
        *sample =
            sample_dense(DTYPE_INT64, &shape, memcpy(sizes, sample->shape.sizes, sizeof sample->shape.sizes));
    return sizes != NULL;
}

const Op op_size_of = {
    "size_of",
    "The sizes before the channels, such as [height, width], or the length of a list or of bytes.",
    (const Arg[]){{0}},
    0,
    infer,
    apply,
    .takes_anything = true};
