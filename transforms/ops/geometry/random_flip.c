#include "transforms/ops/op.h"

typedef struct {
    const char *axis;
    double probability;
} Params;

static const Arg args[] = {
    ARG(Params, axis, ARG_TEXT, "D, H or W, or its number in the sample; W is left to right", .fallback = "W",
        .bare = true),
    ARG(Params, probability, ARG_NUMBER, "how often to flip", .fallback = "0.5", .min = 0, .max = 1),
    {0},
};

static bool infer(const void *untyped, SampleSpec *spec, Error *error) {
    const Params *params = untyped;
    int axis;
    spec->traits |= TRAIT_MAY_FLIP;
    return op_find_axis(&spec->shape, params->axis, &axis, error);
}

static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    int axis;
    if (random_uniform(&context->random, 0, 1) >= params->probability)
        return true;
    return op_find_axis(&sample->shape, params->axis, &axis, error) &&
           trace_flip(sample, axis, context, error);
}

const Op op_random_flip = {
    .name = "random_flip",
    .help = "Reverses one axis of a random share of the samples.",
    .args = args,
    .params_size = sizeof(Params),
    .infer = infer,
    .apply = apply,
    .is_random = true,
    .is_geometric = true,
};
