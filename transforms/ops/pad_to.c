#include "transforms/op.h"

typedef struct {
    Ints size;
    double value;
    bool truncate;
} Params;

static const Arg args[] = {
    ARG(Params, size, ARG_INTS, "a size for each axis before the channels, or one for all", .bare = true,
        .min = 1, .max = 1e9),
    ARG(Params, value, ARG_NUMBER, "of the new elements, such as a mask's ignore value", .fallback = "0",
        .moves_nothing = true),
    ARG(Params, truncate, ARG_BOOL, "also cuts what is larger, at its end", .fallback = "false"),
    {0},
};

static bool infer(const void *untyped, SampleSpec *spec, Error *error) {
    const Params *params = untyped;
    if (spec->dtype == DTYPE_BYTES)
        *spec = (SampleSpec){.dtype = DTYPE_UINT8, .shape = shape_of_sample(1, (int64_t[]){SIZE_VARIES})};
    Shape before = spec->shape;
    if (!op_take_sizes(params->size, &spec->shape, error))
        return false;
    for (int axis = 0; axis < before.rank && !params->truncate; axis++)
        spec->shape.sizes[axis] = max64(spec->shape.sizes[axis], before.sizes[axis]);
    return op_check_value(spec->dtype, params->value, "value", error);
}

static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    if (sample->dtype == DTYPE_BYTES)
        sample->dtype = DTYPE_UINT8;
    Shape wanted = sample->shape;
    for (int axis = 0; axis < op_spatial_rank(&wanted); axis++) {
        int64_t size = op_size_at(params->size, axis);
        if (params->truncate && sample->shape.sizes[axis] > size &&
            !sample_crop(sample, axis, 0, size, context, error))
            return false;
        wanted.sizes[axis] = max64(sample->shape.sizes[axis], size);
    }
    return sample_pad(sample, &wanted, (int64_t[MAX_RANK]){0}, params->value, context, error);
}

const Op op_pad_to = {"pad_to",
                      "Pads images, masks, volumes, lists or raw bytes at their end.",
                      args,
                      sizeof(Params),
                      infer,
                      apply,
                      .takes_anything = true,
                      .is_geometric = true,
                      .shape_hint = "pad_to cuts what is larger only with `truncate: true`"};
