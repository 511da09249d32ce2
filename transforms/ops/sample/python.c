#include "transforms/ops/sample/python.h"

#include <string.h>

static const Arg args[] = {
    ARG(PythonStep, function, ARG_TEXT, "\"module:function\"; it is called as function(array, rng, **args)",
        .bare = true),
    ARG(PythonStep, args, ARG_VALUE, "a mapping of keyword arguments", .optional = true),
    {0},
};

static bool prepare(void *params, uint64_t *content_hash, Error *error) {
    (void)content_hash; // only a worker can find the function's source
    const PythonStep *step = params;
    const char *colon = strchr(step->function, ':');
    if (!colon || colon == step->function || !colon[1] || strpbrk(step->function, "/ ") ||
        strstr(step->function, ".py:"))
        return REFUSE(error,
                      "a function is named as \"module:function\", like \"augment:sharpen\", not \"%.200s\"",
                      step->function);
    return !step->args || step->args->kind == VALUE_MAP ||
           REFUSE(error, "args must map names to values, as in {amount: 2}");
}

static const char *function_name(const void *params) {
    return ((const PythonStep *)params)->function;
}

static bool apply(const void *params, Sample *sample, SampleContext *context, Error *error) {
    return context->call_function(context, ((const PythonStep *)params)->loaded, sample, error);
}

const Op op_python = {
    .name = "python",
    .help = "Calls your own Python function on an array, or on bytes that nothing has decoded.",
    .args = args,
    .params_size = sizeof(PythonStep),
    .prepare = prepare,
    .apply = apply,
    .function_name = function_name,
    .takes_anything = true,
    .is_random = true,
};
