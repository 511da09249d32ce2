// SpaceToDepth and its inverse, on named axes in any order.
#include "transforms/op.h"

typedef struct {
    int64_t block_size;
    int order;
} Params;

enum { ORDER_TENSORFLOW, ORDER_TORCH };
static const char *const orders[] = {"tensorflow", "torch", NULL};

static const Arg args[] = {
    ARG(Params, block_size, ARG_INT, "the side of a block", .bare = true, .min = 2, .max = 1024),
    ARG(Params, order, ARG_CHOICE, "whether the old channel varies fastest (tensorflow) or slowest (torch)",
        .fallback = "tensorflow", .choices = orders),
    {0},
};

static bool is_spatial(char name) {
    return name == 'D' || name == 'H' || name == 'W';
}

// The fine axes are those of the spatial form, with each spatial axis split into blocks and places in a
// block. `order` lists them as the deep form has them. Returns how many there are.
static int list_fine_axes(const Params *params, const Shape *spatial, int64_t *sizes, int *order) {
    int count = 0, listed = 0, first_of[MAX_RANK];
    for (int axis = 0; axis < spatial->rank; axis++) {
        first_of[axis] = count;
        sizes[count++] = spatial->sizes[axis];
        if (is_spatial(spatial->names[axis])) {
            sizes[count - 1] /= params->block_size;
            sizes[count++] = params->block_size;
        }
    }
    for (int axis = 0; axis < spatial->rank; axis++) {
        bool is_channel = spatial->names[axis] == 'C';
        if (!is_channel || params->order == ORDER_TORCH)
            order[listed++] = first_of[axis];
        for (const char *name = "DHW"; is_channel && *name; name++)
            if (shape_find(spatial, *name) >= 0)
                order[listed++] = first_of[shape_find(spatial, *name)] + 1;
        if (is_channel && params->order == ORDER_TENSORFLOW)
            order[listed++] = first_of[axis];
    }
    return count;
}

static bool plan(const Params *params, View *view, bool to_depth, Error *error) {
    Shape result = view->shape;
    int channel = shape_find(&result, 'C');
    int64_t block = params->block_size, volume = 1;
    if (op_batch_axis(view, error) < 0)
        return false;
    for (int axis = 0; axis < result.rank; axis++) {
        if (!is_spatial(result.names[axis]))
            continue;
        if (to_depth && result.sizes[axis] % block != 0)
            return REFUSE(
                error, "block_size %" PRId64 " does not divide %c, which is %" PRId64 "; pad or crop first",
                block, result.names[axis], result.sizes[axis]);
        result.sizes[axis] = to_depth ? result.sizes[axis] / block : size_multiply(result.sizes[axis], block);
        volume *= block;
    }
    if (channel < 0 || volume == 1)
        return REFUSE(error, "this needs spatial axes and a channel axis; add one with `expand_dims: -1`, or "
                             "name them with the field's `layout`");
    if (!to_depth && result.sizes[channel] % volume != 0)
        return REFUSE(error, "a block has %" PRId64 " places, which does not divide the %" PRId64 " channels",
                      volume, result.sizes[channel]);
    result.sizes[channel] = to_depth ? result.sizes[channel] * volume : result.sizes[channel] / volume;

    int64_t sizes[2 * MAX_RANK];
    int order[2 * MAX_RANK] = {0},
                  count = list_fine_axes(params, to_depth ? &view->shape : &result, sizes, order);
    if (!(to_depth ? view_rearrange : view_rearrange_back)(view, count, sizes, order, &result, error))
        return false;
    return true;
}

static bool plan_to_depth(const void *params, View *view, Error *error) {
    return plan(params, view, true, error);
}

const Op op_space_to_depth = {"space_to_depth", "Moves each block of pixels into the channels.", args,
                              sizeof(Params), .plan = plan_to_depth};

static bool plan_to_space(const void *params, View *view, Error *error) {
    return plan(params, view, false, error);
}

const Op op_depth_to_space = {"depth_to_space", "Spreads the channels out into blocks of pixels.", args,
                              sizeof(Params), .plan = plan_to_space};
