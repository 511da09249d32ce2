#include <string.h>

#include "transforms/geometry/objects.h"
#include "transforms/ops/op.h"

typedef struct {
    Ints size;
    Numbers value;
    bool truncate, text;
} Params;

static const Arg args[] = {
    ARG(Params, size, ARG_INTS,
        "a size for each axis before the channels, or one for all; [count, length] for a list of texts",
        .bare = true, .min = 1, .max = 1e9),
    ARG(Params, value, ARG_NUMBERS,
        "the value of the new elements, such as a mask's ignore value, or one for each channel",
        .fallback = "0", .moves_nothing = true),
    ARG(Params, truncate, ARG_BOOL, "also cuts what is larger, at its end", .fallback = "false"),
    ARG(Params, text, ARG_BOOL, "with `truncate`: never cuts inside a UTF-8 character", .fallback = "false"),
    {0},
};

static bool takes_list(const void *params) {
    return ((const Params *)params)->size.count == 2;
}

static bool infer(const void *untyped, SampleSpec *spec, Error *error) {
    const Params *params = untyped;
    Ints size = params->size;
    if (params->text && (!params->truncate || !dtype_is_encoded(spec->dtype)))
        return REFUSE(error, "`text` says how to cut bytes, so it needs bytes and `truncate: true`");
    if (spec->dtype == DTYPE_BYTES)
        *spec = (SampleSpec){.dtype = DTYPE_UINT8, .shape = shape_of_sample(1, (int64_t[]){SIZE_VARIES})};
    if (spec->dtype == DTYPE_BYTES_LIST) {
        if (size.count-- != 2 || params->value.count != 1)
            return REFUSE(error, "a list of texts needs `size: [count, length]` and one value");
        spec->dtype = DTYPE_UINT8;
        spec->shape = shape_of_list(SIZE_VARIES, 1, &size.at[1]);
    }
    if (shape_is_list(&spec->shape) && size.count != 1)
        return REFUSE(error, "a list is padded only in its length, so size must be one number");
    Shape before = spec->shape;
    if (!op_take_sizes(size, &spec->shape, error))
        return false;
    for (int axis = 0; axis < before.rank && !params->truncate; axis++)
        spec->shape.sizes[axis] = max64(spec->shape.sizes[axis], before.sizes[axis]);
    spec->objects = spec->objects ? OBJECTS_OTHER : OBJECTS_NONE;
    return op_check_padding(spec, params->value, "value", error);
}

// How many of the bytes stay, given room for `length`.
static int64_t kept_size(const Params *params, Bytes bytes, int64_t length) {
    enum { MAX_CONTINUATIONS = 3 };
    int64_t kept = min64((int64_t)bytes.size, length);
    while (params->text && kept < (int64_t)bytes.size && kept > max64(length - MAX_CONTINUATIONS, 0) &&
           (bytes.data[kept] & 0xC0) == 0x80)
        kept--;
    return kept;
}

static bool pad_items(const Params *params, Sample *list, Scratch *scratch, Error *error) {
    int64_t count = list->shape.sizes[0], length = params->size.at[1];
    uint8_t *rows = scratch_alloc(scratch, size_multiply(count, length), error);
    if (!rows)
        return false;
    memset(rows, (int)params->value.at[0], count * length);
    for (int64_t i = 0; i < count; i++) {
        Bytes item = sample_items(list)[i];
        if ((int64_t)item.size > length && !params->truncate)
            return FAIL_SAMPLE(error,
                               "text %" PRId64 " has %zu bytes; pad_to cuts it to %" PRId64
                               " only with `truncate: true`",
                               i, item.size, length);
        if (item.size > 0)
            memcpy(rows + i * length, item.data, kept_size(params, item, length));
    }
    Shape shape = shape_of_list(count, 1, &length);
    *list = sample_dense(DTYPE_UINT8, &shape, rows);
    return true;
}

static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    if (sample->dtype == DTYPE_BYTES && params->text)
        sample->shape.sizes[0] = kept_size(params, sample_bytes(sample), params->size.at[0]);
    if (sample->dtype == DTYPE_BYTES)
        sample->dtype = DTYPE_UINT8;
    if (sample->dtype == DTYPE_BYTES_LIST && !pad_items(params, sample, context->scratch, error))
        return false;
    Shape wanted = sample->shape;
    for (int axis = 0; axis < shape_spatial_rank(&wanted); axis++) {
        int64_t size = op_size_at(params->size, axis);
        if (params->truncate && sample->shape.sizes[axis] > size &&
            !(trace_crop(sample, axis, 0, size, context, error) && objects_truncate(size, context, error)))
            return false;
        wanted.sizes[axis] = max64(sample->shape.sizes[axis], size);
    }
    return trace_pad(sample, &wanted, (int64_t[MAX_RANK]){0}, params->value, context, error);
}

const Op op_pad_to = {
    .name = "pad_to",
    .help =
        "Pads images, masks, volumes, lists or raw bytes at their end. What is already larger is left alone.",
    .args = args,
    .params_size = sizeof(Params),
    .infer = infer,
    .apply = apply,
    .takes_anything = true,
    .takes_list = takes_list,
    .is_geometric = true,
    .may_uncover = true,
    .shape_hint = "pad_to cuts what is larger only with `truncate: true`",
};
