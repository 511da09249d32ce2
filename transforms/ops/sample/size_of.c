#include <string.h>

#include "transforms/geometry/objects.h"
#include "transforms/ops/op.h"

static Shape result_shape(const Shape *shape) {
    return shape->rank > 1 && !shape_is_list(shape)
               ? shape_of_sample(1, (int64_t[]){shape_spatial_rank(shape)})
               : (Shape){0};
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
    if (!sizes)
        return false;
    memcpy(sizes, sample->shape.sizes, sizeof sample->shape.sizes);
    // Padding is no object.
    if (context->trace->objects)
        sizes[0] = context->trace->objects->count;
    context->trace->objects = NULL;
    *sample = sample_dense(DTYPE_INT64, &shape, sizes);
    return true;
}

const Op op_size_of = {
    .name = "size_of",
    .help = "Gives the sizes before the channels, such as [height, width], the length of a list or of bytes, "
            "or the number of objects.",
    .args = (const Arg[]){{0}},
    .params_size = 0,
    .infer = infer,
    .apply = apply,
    .takes_anything = true,
    .takes_clip = true,
    .only_measures = true,
};
