#include "transforms/ops/op.h"

typedef struct {
    int64_t depth;
    double on, off;
    bool strict;
} Params;

static const Arg args[] = {
    ARG(Params, depth, ARG_INT, "the number of classes", .bare = true, .min = 1, .max = 1e8),
    ARG(Params, on, ARG_NUMBER, "the value at the index", .fallback = "1"),
    ARG(Params, off, ARG_NUMBER, "the value elsewhere", .fallback = "0"),
    ARG(Params, strict, ARG_BOOL,
        "true makes an index out of range a bad sample; false gives it a vector of `off`",
        .fallback = "true"),
    {0},
};

static bool plan(const void *untyped, View *view, Error *error) {
    const Params *params = untyped;
    int axis = view->shape.rank;
    if (dtype_is_float(view->dtype))
        return REFUSE(error, "the indices must be integers; cast them first");
    Step step = {STEP_ONE_HOT, .to = DTYPE_FLOAT32, .a = params->on, .b = params->off};
    if (op_batch_axis(view, error) < 0 || !view_insert_axis(view, axis, error) ||
        !view_tile(view, axis, params->depth, error))
        return false;
    return view_cast(view, DTYPE_INT64, error) && view_add_step(view, step, axis, error);
}

static bool inspects(const void *untyped) {
    return ((const Params *)untyped)->strict;
}

static bool accepts(const void *untyped, const int64_t *elements, int64_t count, Error *error) {
    const Params *params = untyped;
    for (int64_t i = 0; i < count; i++)
        if (elements[i] < 0 || elements[i] >= params->depth)
            return FAIL_SAMPLE(
                error, "one_hot got %" PRId64 ", which is not from 0 to %" PRId64 "%s", elements[i],
                params->depth - 1,
                elements[i] == params->depth ? "; if the labels count from 1, put `add: -1` first" : "");
    return true;
}

const Op op_one_hot = {
    .name = "one_hot",
    .help = "Turns each index into a float32 vector along a new last axis.",
    .args = args,
    .params_size = sizeof(Params),
    .plan = plan,
    .inspects = inspects,
    .accepts = accepts,
};
