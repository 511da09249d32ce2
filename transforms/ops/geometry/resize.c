#include <math.h>

#include "transforms/ops/geometry/resizing.h"

typedef enum { ROUND_DOWN, ROUND_NEAREST } Rounding;

static const char *const roundings[] = {"down", "nearest", NULL};

typedef struct {
    Resizing resizing;
    Ints shorter;
    int64_t longer, max_longer;
    int rounding;
} Params;

static const Arg args[] = {
    SIZE_ARG(.optional = true),
    ARG(Params, shorter, ARG_INTS,
        "instead of `size`: the length of the shorter side, or a list to draw it from", .optional = true,
        .min = 1, .max = OP_MAX_SIZE),
    METHOD_ARGS(true),
    ARG(Params, longer, ARG_INT, "instead of `size`: the length of the longer side", .optional = true,
        .min = 1, .max = OP_MAX_SIZE),
    ARG(Params, max_longer, ARG_INT,
        "with `shorter`: the image shrinks further if its longer side would pass this", .optional = true,
        .min = 1, .max = OP_MAX_SIZE),
    ARG(Params, rounding, ARG_CHOICE,
        "how the other side's length is rounded; torchvision rounds down, and big_vision and Model Garden to "
        "nearest",
        .fallback = "down", .choices = roundings),
    {0},
};

// So that a side of `from` becomes `to`. TensorFlow's recipes compute in float32, which decides the ties.
static void scale(const Params *params, int64_t *sizes, int64_t from, int64_t to) {
    float factor = (float)to / (float)from;
    for (int axis = 0; axis < 2; axis++)
        sizes[axis] =
            max64(params->rounding == ROUND_DOWN ? size_multiply(sizes[axis], to) / from
                                                 : llrintf(fminf((float)sizes[axis] * factor, 0x1p62F)),
                  1);
}

static void scale_sides(const Params *params, int64_t shorter, int64_t *sizes) {
    int64_t capped[2] = {sizes[0], sizes[1]};
    scale(params, sizes, shorter ? min64(sizes[0], sizes[1]) : max64(sizes[0], sizes[1]),
          shorter ? shorter : params->longer);
    if (!params->max_longer || max64(sizes[0], sizes[1]) <= params->max_longer)
        return;
    // torchvision goes on from the sides that it has rounded down.
    const int64_t *from = params->rounding == ROUND_DOWN ? sizes : capped;
    int64_t longer = max64(from[0], from[1]);
    sizes[0] = from[0];
    sizes[1] = from[1];
    scale(params, sizes, longer, params->max_longer);
}

static bool draws(const void *params) {
    return ((const Params *)params)->shorter.count > 1;
}

static bool infer(const void *untyped, SampleSpec *spec, Error *error) {
    const Params *params = untyped;
    Shape before = spec->shape;
    bool has_size = params->resizing.size.count > 0;
    if (has_size + (params->shorter.count > 0) + (params->longer > 0) != 1)
        return REFUSE(error, "give either size or shorter or longer");
    if (params->max_longer && !params->shorter.count)
        return REFUSE(error, "max_longer goes with shorter");
    if (has_size && params->rounding != ROUND_DOWN)
        return REFUSE(error, "rounding is for shorter or longer");
    if (!resizing_infer(params, spec, error))
        return false;
    if (!has_size && !draws(params) && shape_is_fixed(&before) && shape_elements(&before, 0) > 0) {
        spec->shape = before;
        scale_sides(params, params->longer ? 0 : params->shorter.at[0], spec->shape.sizes);
    }
    return true;
}

static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    Region whole = {.count = {sample->shape.sizes[0], sample->shape.sizes[1]}};
    if (params->resizing.size.count)
        return resizing_apply_to_region(&params->resizing, &whole, sample, context, error);
    int64_t shorter =
        params->longer ? 0 : params->shorter.at[random_below(&context->random, params->shorter.count)];
    if (draws(params))
        observe_draw(context, "shorter", (double)shorter);
    scale_sides(params, shorter, whole.count);
    return resizing_apply(&params->resizing, whole.count, sample, context, error);
}

const Op op_resize = {
    .name = "resize",
    .help = "Resizes an image to `size`, or keeps its aspect with `shorter` or `longer`.",
    .args = args,
    .params_size = sizeof(Params),
    .infer = infer,
    .apply = apply,
    .draws = draws,
    .only_scales = true,
    .is_geometric = true,
};
