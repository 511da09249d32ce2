#include <math.h>
#include <string.h>

#include "transforms/codecs/json_path.h"
#include "transforms/kernels/cast.h"
#include "transforms/ops/op.h"

typedef struct {
    const char *path;
    int type;
} Params;

enum { TYPE_AUTO, TYPE_INT64, TYPE_FLOAT32, TYPE_BOOL, TYPE_TEXT };

static const char *const type_names[] = {"auto", "int64", "float32", "bool", "text", NULL};
static const DType dtypes[] = {[TYPE_INT64] = DTYPE_INT64, DTYPE_FLOAT32, DTYPE_BOOL, DTYPE_BYTES};

static const Arg args[] = {
    ARG(Params, path, ARG_TEXT,
        "the keys and list indices that lead to the value, joined by dots; without it, the whole text",
        .optional = true, .bare = true),
    ARG(Params, type, ARG_CHOICE, "the type of the values; auto looks at the first samples",
        .fallback = "auto", .choices = type_names),
    {0},
};

static DType dtype_as_written(const JsonValues *found) {
    if (found->kind == WALK_TEXT || found->kind == WALK_BOOL)
        return found->kind == WALK_TEXT ? DTYPE_BYTES : DTYPE_BOOL;
    for (int64_t i = 0, number; i < shape_elements(&found->shape, 0); i++)
        if (!text_to_int(found->values[i], &number))
            return DTYPE_FLOAT32;
    return DTYPE_INT64;
}

static bool convert(Bytes text, DType dtype, uint8_t *out) {
    double real;
    int64_t whole;
    if (dtype == DTYPE_FLOAT32 ? !text_to_number(text, &real) || isinf((float)real)
                               : !walk_to_int(&(WalkItem){.text = text}, &whole) ||
                                     (dtype == DTYPE_BOOL && whole != 0 && whole != 1))
        return false;
    if (dtype == DTYPE_FLOAT32)
        cast_fill(out, dtype, real, 1);
    else
        cast_elements(out, dtype, &whole, DTYPE_INT64, 1);
    return true;
}

static bool take_numbers(const JsonValues *found, DType dtype, Sample *sample, Scratch *scratch,
                         Error *error) {
    int64_t count = shape_elements(&found->shape, 0), width = dtype_size(dtype);
    uint8_t *out = scratch_alloc(scratch, count * width, error);
    for (int64_t i = 0; out && i < count; i++) {
        Bytes text = found->values[i];
        if (!convert(text, dtype, out + i * width))
            return FAIL_SAMPLE(error, "\"%.*s\" is no %s%s", (int)min64((int64_t)text.size, 40), text.data,
                               dtype_name(dtype),
                               dtype == DTYPE_INT64 && found->kind == WALK_NUMBER
                                   ? "; for numbers that need not be whole, set `type: float32`"
                                   : "");
    }
    *sample = sample_dense(dtype, &found->shape, out);
    return out != NULL;
}

// The walker gives a boolean as 1 or 0.
static bool spell_booleans(JsonValues *found, Scratch *scratch, Error *error) {
    for (int64_t i = 0; i < shape_elements(&found->shape, 0); i++) {
        const char *word = found->values[i].data[0] == '1' ? "true" : "false";
        Sample text;
        if (!sample_from_text(&text, word, strlen(word), scratch, error))
            return false;
        found->values[i] = sample_bytes(&text);
    }
    return true;
}

static bool parse(const Params *params, Sample *sample, SampleContext *context, Error *error) {
    JsonValues found;
    if (!json_path_find(sample_bytes(sample), params->path ? params->path : "", &found, context->scratch,
                        error))
        return false;
    // JSON has one type of number, and an empty list does not say what it is a list of.
    const SampleSpec *first = context->learned;
    DType dtype = params->type ? dtypes[params->type] : first ? first->dtype : dtype_as_written(&found);
    if (first && shape_is_list(&first->shape) && found.shape.rank == 1 && found.shape.sizes[0] == 0)
        found.shape = shape_of_list(0, first->shape.rank - 1, first->shape.sizes + 1);
    if (!dtype_is_encoded(dtype))
        return take_numbers(&found, dtype, sample, context->scratch, error);
    if (found.shape.rank > 1)
        return FAIL_SAMPLE(error, "it is a list of lists of texts, and only one level is supported");
    if (found.kind != WALK_TEXT && found.kind != WALK_NULL && !params->type)
        return FAIL_SAMPLE(error, "it is text in the first sample, but not here; `type: text` takes both");
    if (found.kind == WALK_BOOL && !spell_booleans(&found, context->scratch, error))
        return false;
    *sample = found.shape.rank ? sample_from_list(found.values, found.shape.sizes[0])
                               : sample_from_bytes(found.values[0]);
    return true;
}

static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    return parse(params, sample, context, error) ||
           FAIL_AT(error, "parse_json of \"%s\"", params->path ? params->path : "");
}

const Op op_parse_json = {
    .name = "parse_json",
    .help = "Takes a number, a text or a list of either from JSON, as in WebDataset's .json.",
    .args = args,
    .params_size = sizeof(Params),
    .apply = apply,
    .takes_bytes = true,
    .guesses_type = true,
};
