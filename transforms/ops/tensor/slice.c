// The transforms that pick or repeat elements along axes.
#include <stdlib.h>

#include <string.h>

#include "transforms/ops/op.h"

typedef struct {
    Ints begin, end, strides, multiples;
    Texts axes;
} Params;

static const Arg slice_args[] = {
    ARG(Params, begin, ARG_INTS,
        "the first index on each leading axis, the batch axis included; null is an open end",
        .optional = true, .allows_null = true),
    ARG(Params, end, ARG_INTS,
        "the index to stop before on each leading axis; negative numbers count from the end",
        .optional = true, .allows_null = true),
    ARG(Params, strides, ARG_INTS, "the step on each leading axis; a negative one goes backwards",
        .optional = true, .allows_null = true),
    {0},
};

static int64_t given_at(Ints list, int axis) {
    return axis < list.count ? list.at[axis] : ARG_OPEN;
}

// Python's rules. A backward slice can end just before element 0.
static int64_t resolve_bound(int64_t given, int64_t size, int64_t step, bool is_end) {
    int64_t low = step < 0 ? -1 : 0, high = size + low;
    if (given == ARG_OPEN)
        return is_end == (step > 0) ? high : low;
    return clamp64(given < 0 ? given + size : given, low, high);
}

static bool plan_slice(const void *untyped, View *view, Error *error) {
    const Params *params = untyped;
    int batch = op_batch_axis(view, error),
        named = (int)max64(max64(params->begin.count, params->end.count), params->strides.count);
    if (batch < 0 ||
        ((named == 0 || named > view->shape.rank) && !op_check_per_axis(view, named, "the slice", error)))
        return false;
    for (int axis = 0; axis < named; axis++) {
        int64_t size = view->shape.sizes[axis],
                step = given_at(params->strides, axis) == ARG_OPEN ? 1 : params->strides.at[axis];
        if (step == 0)
            return REFUSE(error, "a stride cannot be 0");
        int64_t first = resolve_bound(given_at(params->begin, axis), size, step, false);
        int64_t length =
            (resolve_bound(given_at(params->end, axis), size, step, true) - first) * (step < 0 ? -1 : 1);
        if (axis == batch && (length != size || step != 1))
            return op_refuse_batch_axis(batch, error);
        if (length <= 0)
            return REFUSE(error,
                          "the slice is out of range: it leaves nothing of axis %d, which has size %" PRId64,
                          axis, size);
        if (!view_slice(view, axis, first, step, ceil_div(length, llabs(step)), error))
            return false;
    }
    return true;
}

const Op op_slice = {
    .name = "slice",
    .help = "Takes a range of each axis, by the rules of Python's slices. An empty result is refused.",
    .args = slice_args,
    .params_size = sizeof(Params),
    .plan = plan_slice,
};

static const Arg reverse_args[] = {
    ARG(Params, axes, ARG_TEXTS, "the axes, as numbers or letters; C turns RGB into BGR", .bare = true),
    {0},
};

static bool plan_reverse(const void *untyped, View *view, Error *error) {
    bool chosen[MAX_RANK] = {0};
    if (!op_choose_axes(view, ((const Params *)untyped)->axes, chosen, error))
        return false;
    for (int axis = 0; axis < view->shape.rank; axis++)
        if (chosen[axis] &&
            !view_slice(view, axis, view->shape.sizes[axis] - 1, -1, view->shape.sizes[axis], error))
            return false;
    return true;
}

static bool mirrors(const void *params, const View *view) {
    bool chosen[MAX_RANK] = {0};
    op_choose_axes(view, ((const Params *)params)->axes, chosen, &(Error){0}); // planning reports a failure
    for (int axis = 0; axis < view->shape.rank; axis++)
        if (chosen[axis] && view->shape.names[axis] != 'C')
            return true;
    return false;
}

const Op op_reverse = {
    .name = "reverse",
    .help = "Reverses axes.",
    .args = reverse_args,
    .params_size = sizeof(Params),
    .plan = plan_reverse,
    .mirrors = mirrors,
};

static const Arg tile_args[] = {
    ARG(Params, multiples, ARG_INTS, "how many copies to make along each axis, the batch axis included",
        .bare = true, .min = 1, .max = 1e18),
    {0},
};

static bool plan_tile(const void *untyped, View *view, Error *error) {
    Ints multiples = ((const Params *)untyped)->multiples;
    int batch = op_batch_axis(view, error);
    if (batch < 0 || !op_check_per_axis(view, multiples.count, "multiples", error))
        return false;
    if (multiples.at[batch] != 1)
        return op_refuse_batch_axis(batch, error);
    for (int axis = 0; axis < multiples.count; axis++)
        if (!view_tile(view, axis, multiples.at[axis], error))
            return false;
    return true;
}

const Op op_tile = {
    .name = "tile",
    .help = "Repeats axes.",
    .args = tile_args,
    .params_size = sizeof(Params),
    .plan = plan_tile,
};
