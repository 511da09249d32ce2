#include "transforms/ops/op.h"

typedef struct {
    int dtype;
    Ints shape;
} Params;

static const Arg args[] = {
    ARG(Params, dtype, ARG_CHOICE, "the little-endian type of the elements", .bare = true,
        .choices = dtype_names),
    ARG(Params, shape, ARG_INTS, "the shape of a sample; one size may be -1", .fallback = "-1", .min = -1,
        .max = 1e12),
    {0},
};

static bool infer(const void *untyped, SampleSpec *spec, Error *error) {
    const Params *params = untyped;
    int open = 0;
    if (params->shape.count >= MAX_RANK)
        return REFUSE(error, "a sample may have at most %d axes", MAX_RANK - 1);
    for (int axis = 0; axis < params->shape.count; axis++)
        if (params->shape.at[axis] == 0 || (open += params->shape.at[axis] == SIZE_VARIES) > 1)
            return REFUSE(error, "the sizes must be positive, except for one -1");
    *spec =
        (SampleSpec){.dtype = params->dtype, .shape = shape_of_sample(params->shape.count, params->shape.at)};
    return true;
}

static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    (void)context;
    const Params *params = untyped;
    Bytes bytes = sample_bytes(sample);
    Shape wanted = shape_of_sample(params->shape.count, params->shape.at), shape = wanted;
    int open = -1;
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.sizes[axis] == SIZE_VARIES)
            shape.sizes[open = axis] = 1;
    int64_t unit = size_multiply(shape_elements(&shape, 0), dtype_size(params->dtype)),
            size = (int64_t)bytes.size;
    if (open < 0 ? size != unit : size % unit != 0)
        return FAIL_SAMPLE(error, "decode_raw got %" PRId64 " bytes, but %s takes %s%" PRId64, size,
                           shape_describe(params->dtype, &wanted).chars, open < 0 ? "" : "a multiple of ",
                           unit);
    if (open >= 0)
        shape.sizes[open] = size / unit;
    *sample = sample_dense(params->dtype, &shape, bytes.data);
    return true;
}

const Op op_decode_raw = {
    .name = "decode_raw",
    .help = "Takes bytes as a tensor, like numpy.frombuffer.",
    .args = args,
    .params_size = sizeof(Params),
    .infer = infer,
    .apply = apply,
    .takes_bytes = true,
};
