#include <ctype.h>
#include <string.h>

#include "transforms/ops/op.h"

typedef struct {
    Texts order;
} Params;

static const Arg args[] = {
    ARG(Params, order, ARG_TEXTS, "a permutation, a layout such as HWCN, or auto", .bare = true),
    {0},
};

// The double transpose of Google's MLPerf models: the rows go last when there are more than this many.
enum { MAX_ROWS_BEFORE_CHANNELS = 8 };

static Text automatic_layout(const Shape *shape) {
    Text layout = {0};
    for (const char *name = "VTDHW"; *name; name++)
        if (shape_find(shape, *name) >= 0)
            text_append(&layout, "%c", *name);
    text_append(&layout, shape->sizes[shape_find(shape, 'N')] > MAX_ROWS_BEFORE_CHANNELS ? "CN" : "NC");
    return layout;
}

static bool resolve(Texts given, const Shape *shape, int *order, Error *error) {
    Text layout = {0};
    if (given.count == 1 && strcmp(given.at[0], "auto") == 0)
        layout = automatic_layout(shape);
    else if (given.count == 1 && isalpha((uint8_t)given.at[0][0]))
        text_append(&layout, "%s", given.at[0]);
    int count = layout.chars[0] ? (int)strlen(layout.chars) : given.count;
    if (count != shape->rank)
        return REFUSE(error,
                      "the permutation%s%s names %d axes, but the block has %d, the batch axis included",
                      layout.chars[0] ? " " : "", layout.chars, count, shape->rank);
    for (int i = 0; i < count; i++) {
        const char *axis = layout.chars[0] ? (char[]){layout.chars[i], '\0'} : given.at[i];
        // A 3-D convolution's layout suits a clip too.
        if (strcmp(axis, "D") == 0 && shape_find(shape, 'D') < 0 && shape_find(shape, AXIS_TIME) >= 0)
            axis = "T";
        if (!op_find_axis(shape, axis, &order[i], error))
            return FAIL_AT(error, "not a permutation");
        for (int earlier = 0; earlier < i; earlier++)
            if (order[earlier] == order[i])
                return REFUSE(error, "not a permutation: it names axis %s twice", axis);
    }
    return true;
}

static bool plan(const void *untyped, View *view, Error *error) {
    const Params *params = untyped;
    Shape before = view->shape, after = before;
    int order[MAX_RANK] = {0}, places[MAX_RANK];
    if (op_batch_axis(view, error) < 0 || !resolve(params->order, &before, order, error))
        return false;
    for (int axis = 0; axis < before.rank; axis++) {
        after.sizes[axis] = before.sizes[order[axis]];
        after.names[axis] = before.names[order[axis]];
        places[axis] = view->original_place[order[axis]];
    }
    if (!view_rearrange(view, before.rank, before.sizes, order, &after, error))
        return false;
    view_settle(view, places);
    return true;
}

const Op op_transpose = {
    .name = "transpose",
    .help = "Reorders the axes. The order `auto` is HWCN for blocks of more than 8 rows and HWNC for smaller "
            "ones, with any V in front.",
    .args = args,
    .params_size = sizeof(Params),
    .plan = plan,
};
