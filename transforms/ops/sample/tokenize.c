// The arguments and the shape rule of `tokenize`. tokenizer.py does the work, in the Python workers.
#include <string.h>

#include "transforms/ops/sample/python.h"

// A tokenizer reads a whole text, however few of its tokens are kept.
#define MAX_TEXT_BYTES MIB

__asm__(".pushsection .rodata\n"
        "tokenizer_script: .incbin \"transforms/ops/sample/tokenizer.py\"\n"
        ".byte 0\n"
        ".popsection");
extern const char tokenizer_script[] __attribute__((visibility("hidden")));

typedef struct {
    PythonStep step;
    // These two join the hash through the worker: the tokenizer by its content, wherever it lies.
    const Value *tokenizer, *pad_id;
    int64_t length;
    bool lower;
    int eos;
    Arena arena;
} Params;

static const char *const eos_rules[] = {"sticky", "yes", "none", NULL};

static const Arg args[] = {
    ARG(Params, tokenizer, ARG_VALUE,
        "a model's name on Hugging Face, a tokenizer.json or its folder, or a SentencePiece model"),
    ARG(Params, length, ARG_INT, "the number of ids; a text is cut or padded to it", .min = 1,
        .max = OP_MAX_SIZE),
    ARG(Params, lower, ARG_BOOL, "puts the text in lower case first", .fallback = "false"),
    ARG(Params, eos, ARG_CHOICE,
        "whether to add the end token; `sticky` keeps it even when the text is cut, and `yes` does not",
        .fallback = "sticky", .choices = eos_rules),
    ARG(Params, pad_id, ARG_VALUE, "the id that pads a short text; by default the tokenizer's own",
        .optional = true),
    {0},
};

static void pass_on(Params *params, Value *map, const char *key, const char *text, bool is_text) {
    Value *value = value_scalar(&params->arena, text, map->place);
    value->is_quoted = is_text;
    value_append(&params->arena, map, value_scalar(&params->arena, key, map->place), value);
}

static bool prepare(void *untyped, uint64_t *content_hash, Error *error) {
    (void)content_hash; // only a worker can find the tokenizer
    Params *params = untyped;
    const Value *tokenizer = params->tokenizer, *pad = params->pad_id;
    Arena *arena = &params->arena;
    int64_t pad_id = 0;
    if (tokenizer->kind != VALUE_SCALAR || !tokenizer->text[0])
        return REFUSE(error, "tokenizer must be a name or a path");
    if (text_is_url(tokenizer->text))
        return REFUSE(error, "tokenizer takes no URL; copy the file to this host, and give its path");
    if (pad && (pad->kind != VALUE_SCALAR || !text_to_int(text_bytes(pad->text), &pad_id) ||
                !dtype_holds(DTYPE_INT32, (double)pad_id)))
        return REFUSE(error, "pad_id must be a whole number that fits int32, not %s",
                      value_describe(arena, pad));
    Value *map = value_new(arena, VALUE_MAP, tokenizer->place);
    pass_on(params, map, "name", tokenizer->text, true);
    pass_on(params, map, "path", value_path(arena, tokenizer), true);
    pass_on(params, map, "length", arena_printf(arena, "%" PRId64, params->length), false);
    pass_on(params, map, "lower", params->lower ? "true" : "false", false);
    pass_on(params, map, "eos", eos_rules[params->eos], true);
    if (pad)
        pass_on(params, map, "pad_id", arena_printf(arena, "%" PRId64, pad_id), false);
    params->step = (PythonStep){.function = "tokenize", .args = map, .script = tokenizer_script};
    return true;
}

static void destroy(void *params) {
    arena_destroy(&((Params *)params)->arena);
}

static const char *function_name(const void *params) {
    return ((const Params *)params)->tokenizer->text;
}

static bool infer(const void *params, SampleSpec *spec, Error *error) {
    (void)error;
    *spec = (SampleSpec){DTYPE_INT32, shape_of_sample(1, &((const Params *)params)->length)};
    return true;
}

static bool apply(const void *params, Sample *sample, SampleContext *context, Error *error) {
    if (sample->shape.sizes[0] > MAX_TEXT_BYTES)
        return FAIL_SAMPLE(error, "tokenize got a text of %s, and takes at most %s",
                           text_size(sample->shape.sizes[0]).chars, text_size(MAX_TEXT_BYTES).chars);
    return op_python.apply(params, sample, context, error);
}

const Op op_tokenize = {
    .name = "tokenize",
    .help = "Turns a text into int32 ids, with Hugging Face's tokenizers or SentencePiece.",
    .args = args,
    .params_size = sizeof(Params),
    .prepare = prepare,
    .destroy = destroy,
    .infer = infer,
    .apply = apply,
    .function_name = function_name,
    .takes_bytes = true,
};
