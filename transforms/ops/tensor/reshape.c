// The transforms that only change the shape. They cost nothing.
#include <string.h>

#include "transforms/ops/op.h"

typedef struct {
    Ints shape;
    Texts axis;
} Params;

static bool is_in_original_order(const View *view) {
    for (int axis = 0; axis < view->restore_shape.rank; axis++)
        if (view->original_place[axis] != axis)
            return false;
    return true;
}

// The rows keep an axis if some axis has their number and their stride. `likeliest` settles ties.
static void reshape_to(View *view, Shape shape, int likeliest) {
    if (shape_equal(&shape, &view->shape))
        return;
    int64_t rows = view->restore_shape.sizes[shape_find(&view->restore_shape, 'N')];
    int batch = -1;
    memset(shape.names, '?', shape.rank);
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.sizes[axis] == rows && shape_elements(&shape, axis + 1) == view->row_stride &&
            (batch < 0 || axis == likeliest))
            batch = axis;
    if (batch == 0 && is_in_original_order(view)) {
        const Shape *old = &view->restore_shape;
        bool keeps_views = old->names[1] == 'V' && shape.rank > 1 && shape.sizes[1] == old->sizes[1];
        Shape sample = shape_of_sample(shape.rank - 1 - keeps_views, shape.sizes + 1 + keeps_views);
        if (keeps_views)
            sample = shape_with_axis(&sample, 'V', shape.sizes[1]);
        shape = shape_with_axis(&sample, 'N', rows);
    } else if (batch >= 0) {
        shape.names[batch] = 'N';
    }
    view->shape = shape;
    view_settle(view, NULL);
}

static const Arg reshape_args[] = {
    ARG(Params, shape, ARG_INTS,
        "the new shape of the block; write -1 for the size that follows from the others, such as the rows",
        .bare = true, .min = -1, .max = 1e18),
    {0},
};

static bool plan_reshape(const void *untyped, View *view, Error *error) {
    Ints sizes = ((const Params *)untyped)->shape;
    if (sizes.count > MAX_RANK)
        return REFUSE(error, "a block may have at most %d axes", MAX_RANK);
    Shape shape = {.rank = sizes.count};
    int open = -1;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (sizes.at[axis] == 0 || (sizes.at[axis] < 0 && open >= 0))
            return REFUSE(error, "the sizes must be positive, except for one -1");
        open = sizes.at[axis] < 0 ? axis : open;
        shape.sizes[axis] = max64(sizes.at[axis], 1);
    }
    int64_t elements = shape_elements(&view->shape, 0), given = shape_elements(&shape, 0);
    if (open < 0 ? given != elements : elements % given != 0)
        return REFUSE(error,
                      "the block's %" PRId64
                      " elements do not fill that shape; it includes the rows, for which -1 can stand",
                      elements);
    if (open >= 0)
        shape.sizes[open] = elements / given;
    reshape_to(view, shape, open);
    return true;
}

const Op op_reshape = {
    .name = "reshape",
    .help = "Gives the block another shape.",
    .args = reshape_args,
    .params_size = sizeof(Params),
    .plan = plan_reshape,
};

static bool plan_flatten(const void *params, View *view, Error *error) {
    (void)params, (void)error;
    reshape_to(view, (Shape){.rank = 1, .sizes = {shape_elements(&view->shape, 0)}}, 0);
    return true;
}

const Op op_flatten = {
    .name = "flatten",
    .help = "Makes the whole block, rows included, one axis.",
    .args = (const Arg[]){{0}},
    .params_size = sizeof(Params),
    .plan = plan_flatten,
};

static const Arg squeeze_args[] = {
    ARG(Params, axis, ARG_TEXTS,
        "an axis or a list of them; by default every axis of size 1 but the batch axis", .bare = true,
        .optional = true),
    {0},
};

static bool plan_squeeze(const void *untyped, View *view, Error *error) {
    Texts given = ((const Params *)untyped)->axis;
    const Shape *old = &view->shape;
    bool chosen[MAX_RANK] = {0};
    if (!op_choose_axes(view, given, chosen, error))
        return false;
    Shape shape = {0};
    int places[MAX_RANK];
    for (int axis = 0; axis < old->rank; axis++) {
        if (chosen[axis] && old->sizes[axis] != 1)
            return REFUSE(error, "axis %d has size %" PRId64 ", not 1", axis, old->sizes[axis]);
        if (given.count ? chosen[axis] : old->sizes[axis] == 1 && old->names[axis] != 'N')
            continue;
        places[shape.rank] = view->original_place[axis];
        shape.names[shape.rank] = old->names[axis];
        shape.sizes[shape.rank++] = old->sizes[axis];
    }
    view->shape = shape;
    view_settle(view, places);
    return true;
}

const Op op_squeeze = {
    .name = "squeeze",
    .help = "Removes axes of size 1.",
    .args = squeeze_args,
    .params_size = sizeof(Params),
    .plan = plan_squeeze,
};

typedef struct {
    int64_t axis;
} ExpandParams;

static const Arg expand_args[] = {
    ARG(ExpandParams, axis, ARG_INT, "where the new axis goes; -1 is last", .bare = true),
    {0},
};

static bool plan_expand(const void *untyped, View *view, Error *error) {
    int64_t axis = ((const ExpandParams *)untyped)->axis, rank = view->shape.rank + 1;
    if (axis < -rank || axis >= rank)
        return REFUSE(error, "axis must be from %" PRId64 " to %" PRId64, -rank, rank - 1);
    return view_insert_axis(view, (int)(axis < 0 ? axis + rank : axis), error);
}

const Op op_expand_dims = {
    .name = "expand_dims",
    .help = "Adds an axis of size 1.",
    .args = expand_args,
    .params_size = sizeof(ExpandParams),
    .plan = plan_expand,
};
