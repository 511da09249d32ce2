// SpaceToBatchND and its inverse: the only transforms that change a block's rows.
#include "transforms/ops/op.h"

typedef struct {
    Ints block_shape, paddings, crops;
} Params;

#define BLOCK_ARG                                                                                \
    ARG(Params, block_shape, ARG_INTS, "a size for each of the axes that follow the batch axis", \
        .bare = true, .min = 1, .max = 1024)

static bool check(const Params *params, Ints margins, const View *view, Error *error) {
    int count = params->block_shape.count;
    if (view->shape.names[0] != 'N')
        return REFUSE(error, "the batch axis must come first");
    if (count >= view->shape.rank)
        return REFUSE(error, "block_shape has %d sizes, but only %d axes follow the batch axis", count,
                      view->shape.rank - 1);
    return margins.count == 0 || margins.count == 2 * count ||
           REFUSE(error, "give a pair for each of block_shape's %d sizes", count);
}

static int64_t margin(Ints margins, int axis, int side) {
    return margins.count ? margins.at[2 * (axis - 1) + side] : 0;
}

// `batched` is the shape with the blocks' places in the rows, and `spatial` the one without.
static bool rearrange(const Params *params, View *view, const Shape *batched, const Shape *spatial,
                      bool to_batch, Error *error) {
    int blocked = params->block_shape.count, count = 0, order[2 * MAX_RANK] = {0};
    int64_t sizes[2 * MAX_RANK] = {0};
    for (int axis = 0; axis < spatial->rank; axis++) {
        order[blocked + axis] = count;
        sizes[count++] = (axis == 0 ? spatial : batched)->sizes[axis];
        if (axis >= 1 && axis <= blocked) {
            order[axis - 1] = count;
            sizes[count++] = params->block_shape.at[axis - 1];
        }
    }
    return to_batch ? view_rearrange(view, count, sizes, order, batched, error)
                    : view_rearrange_back(view, count, sizes, order, spatial, error);
}

static const Arg to_batch_args[] = {
    BLOCK_ARG,
    ARG(Params, paddings, ARG_PAIRS, "[before, after] zeros for each of those axes", .optional = true,
        .min = 0, .max = 1e18),
    {0},
};

static bool plan_to_batch(const void *untyped, View *view, Error *error) {
    const Params *params = untyped;
    if (!check(params, params->paddings, view, error))
        return false;
    Shape batched = view->shape;
    for (int axis = 1; axis <= params->block_shape.count; axis++) {
        int64_t block = params->block_shape.at[axis - 1];
        if (!view_pad(view, axis,
                      &(Padding){.before = margin(params->paddings, axis, 0),
                                 .after = margin(params->paddings, axis, 1)},
                      error))
            return false;
        if (view->shape.sizes[axis] % block != 0)
            return REFUSE(error,
                          "a block of %" PRId64 " does not divide axis %d, which is %" PRId64
                          " with its padding",
                          block, axis, view->shape.sizes[axis]);
        batched.sizes[axis] = view->shape.sizes[axis] / block;
        batched.sizes[0] *= block;
    }
    if (!rearrange(params, view, &batched, &view->shape, true, error))
        return false;
    return true;
}

const Op op_space_to_batch = {
    .name = "space_to_batch",
    .help = "Moves blocks of pixels into the batch axis, as TensorFlow's SpaceToBatchND does. It works "
            "within one block of rows.",
    .args = to_batch_args,
    .params_size = sizeof(Params),
    .plan = plan_to_batch,
};

static const Arg to_space_args[] = {
    BLOCK_ARG,
    ARG(Params, crops, ARG_PAIRS, "[before, after] to cut from each of those axes", .optional = true,
        .min = 0, .max = 1e18),
    {0},
};

static bool plan_to_space(const void *untyped, View *view, Error *error) {
    const Params *params = untyped;
    if (!check(params, params->crops, view, error))
        return false;
    Shape spatial = view->shape;
    for (int axis = 1; axis <= params->block_shape.count; axis++) {
        int64_t block = params->block_shape.at[axis - 1];
        if (spatial.sizes[0] % block != 0)
            return REFUSE(error, "the product of block_shape does not divide the %" PRId64 " rows",
                          view->shape.sizes[0]);
        spatial.sizes[0] /= block;
        spatial.sizes[axis] *= block;
    }
    if (!rearrange(params, view, &view->shape, &spatial, false, error))
        return false;
    for (int axis = 1; axis <= params->block_shape.count; axis++) {
        int64_t first = margin(params->crops, axis, 0),
                count = spatial.sizes[axis] - first - margin(params->crops, axis, 1);
        if (count < 1)
            return REFUSE(error, "the crops leave nothing of axis %d, which has size %" PRId64, axis,
                          spatial.sizes[axis]);
        if (!view_slice(view, axis, first, 1, count, error))
            return false;
    }
    return true;
}

const Op op_batch_to_space = {
    .name = "batch_to_space",
    .help = "Moves rows into blocks of pixels, as TensorFlow's BatchToSpaceND does. It works within one "
            "block of rows.",
    .args = to_space_args,
    .params_size = sizeof(Params),
    .plan = plan_to_space,
};
