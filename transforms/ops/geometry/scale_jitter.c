#include <math.h>

#include "transforms/ops/geometry/resizing.h"

typedef struct {
    Resizing resizing;
    Numbers range;
} Params;

static const Arg args[] = {
    SIZE_ARG(),
    ARG(Params, range, ARG_NUMBERS, "the range of the factor; at 1, the image just fits into `size`",
        .fallback = "[0.1, 2]", .min = 0.001, .max = 100),
    METHOD_ARGS(false),
    {0},
};

static bool infer(const void *untyped, SampleSpec *spec, Error *error) {
    const Params *params = untyped;
    if (!op_check_range(params->range, "range", error) || !resizing_infer(params, spec, error))
        return false;
    spec->shape.sizes[0] = spec->shape.sizes[1] = SIZE_VARIES;
    return true;
}

// In float32, as Model Garden computes, since that decides the ties.
static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    float factor = (float)random_uniform(&context->random, params->range.at[0], params->range.at[1]);
    observe_draw(context, "factor", factor);
    float scale = INFINITY;
    for (int axis = 0; axis < 2; axis++)
        scale = fminf(scale, rintf(factor * (float)op_size_at(params->resizing.size, axis)) /
                                 (float)sample->shape.sizes[axis]);
    int64_t size[2];
    for (int axis = 0; axis < 2; axis++)
        size[axis] = max64(llrintf((float)sample->shape.sizes[axis] * scale), 1);
    if (!resizing_apply(&params->resizing, size, sample, context, error))
        return false;
    for (int axis = 0; axis < 2; axis++) {
        int64_t window = op_size_at(params->resizing.size, axis), excess = size[axis] - window;
        if (excess > 0 &&
            !trace_crop(sample, axis, random_below(&context->random, excess), window, context, error))
            return false;
    }
    return true;
}

const Op op_scale_jitter = {
    .name = "scale_jitter",
    .help = "Fits the image into `size` times a uniform factor, and cuts a window of at most `size`. This is "
            "Model Garden's resize_and_crop_image without its padding.",
    .args = args,
    .params_size = sizeof(Params),
    .infer = infer,
    .apply = apply,
    .is_random = true,
    .is_geometric = true,
    .decodes_late = true,
};
