#include "transforms/ops/op.h"

typedef struct {
    const Value *branches;
    Numbers weights;
    double total;
} Params;

enum { MAX_BRANCHES = 64 };

static const Arg args[] = {
    ARG(Params, branches, ARG_VALUE, "a list; each is a transform or a list of them, and [] does nothing",
        .bare = true),
    ARG(Params, weights, ARG_NUMBERS, "one for each branch; by default they are all equal", .optional = true,
        .min = 0, .max = 1e15),
    {0},
};

static double weight_of(const Params *params, size_t branch) {
    return params->weights.count ? params->weights.at[branch] : 1;
}

static bool prepare(void *untyped, uint64_t *content_hash, Error *error) {
    Params *params = untyped;
    size_t count = params->branches->kind == VALUE_LIST ? params->branches->count : 0;
    if (count < 2 || count > MAX_BRANCHES)
        return REFUSE(error, "it takes a list of 2 to %d branches", MAX_BRANCHES);
    if (params->weights.count && (size_t)params->weights.count != count)
        return REFUSE(error, "there are %zu branches, but %s", count,
                      text_count(params->weights.count, "weight").chars);
    for (size_t i = 0; i < count; i++)
        params->total += weight_of(params, i);
    *content_hash = count;
    return params->total > 0 || REFUSE(error, "some weight must be above 0");
}

static const Value *branches(const void *params) {
    return ((const Params *)params)->branches;
}

static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    (void)sample, (void)error;
    const Params *params = untyped;
    double left = random_uniform(&context->random, 0, params->total);
    // If rounding leaves something over, the last branch with a weight stays chosen.
    for (size_t i = 0; i < params->branches->count && left >= 0; left -= weight_of(params, i++))
        if (weight_of(params, i) > 0)
            context->branch = (int)i;
    observe_draw(context, "branch", context->branch + 1);
    return true;
}

const Op op_one_of = {
    .name = "one_of",
    .help = "Draws one of several lists of sample transforms, and applies it.",
    .args = args,
    .params_size = sizeof(Params),
    .prepare = prepare,
    .branches = branches,
    .apply = apply,
    .takes_anything = true,
    .is_random = true,
};
