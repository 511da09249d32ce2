#include <math.h>

#include "transforms/ops/geometry/resizing.h"

typedef struct {
    Resizing resizing;
    Numbers range;
    double step;
} Params;

static const Arg args[] = {
    ARG(Params, range, ARG_NUMBERS, "the range of the factor, which is drawn uniformly",
        .fallback = "[0.5, 2]", .bare = true, .min = 0.001, .max = 100),
    ARG(Params, step, ARG_NUMBER, "if not 0, only factors this far apart are drawn", .fallback = "0",
        .min = 0, .max = 100),
    METHOD_ARGS(true),
    {0},
};

static bool infer(const void *untyped, SampleSpec *spec, Error *error) {
    const Params *params = untyped;
    return op_check_range(params->range, "range", error) && resizing_infer(params, spec, error);
}

static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    double low = params->range.at[0], width = params->range.at[1] - low,
           draw = random_uniform(&context->random, 0, 1);
    // The margin keeps the last factor, as 0.3 / 0.1 is just under 3.
    double factor =
        low + (params->step > 1e-9 ? floor(draw * floor(width / params->step + 1 + 1e-9)) * params->step
                                   : draw * width);
    observe_draw(context, "factor", factor);
    int64_t size[2];
    for (int axis = 0; axis < 2; axis++)
        size[axis] = max64((int64_t)((double)sample->shape.sizes[axis] * factor), 1);
    return resizing_apply(&params->resizing, size, sample, context, error);
}

const Op op_random_scale = {
    .name = "random_scale",
    .help = "Resizes both sides by one random factor, and rounds the new lengths down.",
    .args = args,
    .params_size = sizeof(Params),
    .infer = infer,
    .apply = apply,
    .is_random = true,
    .is_geometric = true,
};
