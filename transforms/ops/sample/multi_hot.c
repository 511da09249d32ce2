#include <string.h>

#include "transforms/kernels/cast.h"
#include "transforms/ops/op.h"

typedef struct {
    int64_t depth;
} Params;

static const Arg args[] = {
    ARG(Params, depth, ARG_INT, "the number of classes", .bare = true, .min = 1, .max = 1e8),
    {0},
};

static Shape result_shape(const Params *params) {
    return shape_of_sample(1, &params->depth);
}

static bool infer(const void *params, SampleSpec *spec, Error *error) {
    if (spec->dtype == DTYPE_BYTES_LIST)
        return REFUSE(error, "this takes numbers; put class_index before it");
    if (dtype_is_float(spec->dtype) || spec->dtype == DTYPE_BOOL || spec->shape.rank > 1)
        return REFUSE(error, "this takes an integer or a list of them");
    if (spec->objects && spec->shape.sizes[0] != SIZE_VARIES)
        return REFUSE(error, "padding would count as a class, so put this in the place of pad_to");
    *spec = (SampleSpec){.dtype = DTYPE_FLOAT32, .shape = result_shape(params)};
    return true;
}

static bool set_class(const Params *params, float *row, int64_t class, Error *error) {
    if (class < 0 || class >= params->depth)
        return FAIL_SAMPLE(error, "multi_hot got %" PRId64 ", which is not from 0 to %" PRId64, class,
                           params->depth - 1);
    row[class] = 1;
    return true;
}

// As a table's cell has them: "3 17" or "[3, 17]".
static bool set_from_text(const Params *params, float *row, Bytes text, Error *error) {
    for (size_t first = 0, end = 0; end <= text.size; end++) {
        if (end < text.size && !(text.data[end] && strchr(" \t\r\n,;|[]", text.data[end])))
            continue;
        Bytes word = {text.data + first, end - first};
        int64_t class;
        first = end + 1;
        if (word.size == 0)
            continue;
        if (!text_to_int(word, &class))
            return FAIL_SAMPLE(error, "multi_hot got \"%.*s\", which is no number; put class_index before it",
                               (int)min64((int64_t)word.size, 40), word.data);
        if (!set_class(params, row, class, error))
            return false;
    }
    return true;
}

static bool set_from_numbers(const Params *params, float *row, Sample *sample, SampleContext *context,
                             Error *error) {
    const uint8_t *elements = sample_realize(sample, context, error);
    for (int64_t i = 0; elements && i < shape_elements(&sample->shape, 0); i++) {
        int64_t class = cast_to_int64(elements + i * dtype_size(sample->dtype), sample->dtype);
        if (!set_class(params, row, class, error))
            return false;
    }
    return elements != NULL;
}

static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    float *row = scratch_alloc(context->scratch, params->depth * (int64_t)sizeof *row, error);
    if (!row)
        return false;
    memset(row, 0, params->depth * sizeof *row);
    if (!(sample->dtype == DTYPE_BYTES ? set_from_text(params, row, sample_bytes(sample), error)
                                       : set_from_numbers(params, row, sample, context, error)))
        return false;
    Shape shape = result_shape(params);
    *sample = sample_dense(DTYPE_FLOAT32, &shape, row);
    *context->trace = trace_start(sample);
    return true;
}

const Op op_multi_hot = {
    .name = "multi_hot",
    .help = "Turns a list of classes into a float32 vector, with 1 for each class in it and 0 elsewhere.",
    .args = args,
    .params_size = sizeof(Params),
    .infer = infer,
    .apply = apply,
    .takes_anything = true,
};
