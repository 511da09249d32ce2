// SpaceToDepth and its inverse, on named axes in any order.
#include "transforms/ops/op.h"

typedef struct {
    int64_t block_size, block_frames;
    int order;
} Params;

enum { ORDER_TENSORFLOW, ORDER_TORCH };
static const char *const orders[] = {"tensorflow", "torch", NULL};

static const Arg args[] = {
    ARG(Params, block_size, ARG_INT, "the side of a block", .bare = true, .min = 2, .max = 1024),
    ARG(Params, order, ARG_CHOICE,
        "whether the old channel varies fastest (tensorflow) or slowest (torch, as in pixel_unshuffle)",
        .fallback = "tensorflow", .choices = orders),
    ARG(Params, block_frames, ARG_INT, "the length of a block in a clip's time; by default block_size",
        .optional = true, .min = 1, .max = 1024),
    {0},
};

static bool is_spatial(char name) {
    return name == AXIS_TIME || name == 'D' || name == 'H' || name == 'W';
}

static int64_t block_along(const Params *params, char name) {
    return name == AXIS_TIME && params->block_frames ? params->block_frames : params->block_size;
}

// The fine axes are those of the spatial form, with each spatial axis split into blocks and places in a
// block. `order` lists them as the deep form has them. Returns how many there are.
static int list_fine_axes(const Params *params, const Shape *spatial, int64_t *sizes, int *order) {
    int count = 0, listed = 0, first_of[MAX_RANK];
    for (int axis = 0; axis < spatial->rank; axis++) {
        first_of[axis] = count;
        sizes[count++] = spatial->sizes[axis];
        if (is_spatial(spatial->names[axis])) {
            sizes[count - 1] /= block_along(params, spatial->names[axis]);
            sizes[count++] = block_along(params, spatial->names[axis]);
        }
    }
    for (int axis = 0; axis < spatial->rank; axis++) {
        bool is_channel = spatial->names[axis] == 'C';
        if (!is_channel || params->order == ORDER_TORCH)
            order[listed++] = first_of[axis];
        for (const char *name = "TDHW"; is_channel && *name; name++)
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
    int64_t volume = 1;
    if (op_batch_axis(view, error) < 0)
        return false;
    if (params->block_frames && shape_find(&result, AXIS_TIME) < 0)
        return REFUSE(error, "block_frames is for a clip, which has the axis T");
    for (int axis = 0; axis < result.rank; axis++) {
        if (!is_spatial(result.names[axis]))
            continue;
        int64_t block = block_along(params, result.names[axis]);
        bool is_frames = result.names[axis] == AXIS_TIME && params->block_frames;
        if (to_depth && result.sizes[axis] % block != 0)
            return REFUSE(error, "%s %" PRId64 " does not divide %c, which is %" PRId64 "; pad or crop first",
                          is_frames ? "block_frames" : "block_size", block, result.names[axis],
                          result.sizes[axis]);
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

const Op op_space_to_depth = {
    .name = "space_to_depth",
    .help = "Moves each block of pixels into the channels. It takes images, volumes and clips, in any axis "
            "order.",
    .args = args,
    .params_size = sizeof(Params),
    .plan = plan_to_depth,
};

static bool plan_to_space(const void *params, View *view, Error *error) {
    return plan(params, view, false, error);
}

const Op op_depth_to_space = {
    .name = "depth_to_space",
    .help = "Spreads the channels out into blocks of pixels. It takes images, volumes and clips, in any axis "
            "order.",
    .args = args,
    .params_size = sizeof(Params),
    .plan = plan_to_space,
};
