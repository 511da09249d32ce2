#include "transforms/ops/op.h"

typedef struct {
    Ints paddings, interior;
    int mode;
    double value;
} Params;

static const char *const modes[] = {"constant", "reflect", "symmetric", NULL};

static const Arg args[] = {
    ARG(Params, paddings, ARG_PAIRS, "[before, after] for each axis, the batch axis included", .bare = true,
        .optional = true),
    ARG(Params, mode, ARG_CHOICE, "where the new elements come from", .fallback = "constant",
        .choices = modes),
    ARG(Params, value, ARG_NUMBER, "the constant", .fallback = "0"),
    ARG(Params, interior, ARG_INTS, "for each axis, how many constants go between neighbours",
        .optional = true),
    {0},
};

static bool plan(const void *untyped, View *view, Error *error) {
    const Params *params = untyped;
    if (!params->paddings.count && !params->interior.count)
        return REFUSE(error, "give paddings, interior or both");
    if (params->interior.count && params->mode != PAD_CONSTANT)
        return REFUSE(error, "interior padding takes only `mode: constant`");
    int batch = op_batch_axis(view, error);
    if (batch < 0 || !op_check_value(view->dtype, params->value, "value", error) ||
        (params->paddings.count && !op_check_per_axis(view, params->paddings.count / 2, "paddings", error)) ||
        (params->interior.count && !op_check_per_axis(view, params->interior.count, "interior", error)))
        return false;
    for (int axis = 0; axis < view->shape.rank; axis++) {
        Padding padding = {
            .interior = params->interior.count ? params->interior.at[axis] : 0, params->mode, params->value};
        if (params->paddings.count) {
            padding.before = params->paddings.at[2 * axis];
            padding.after = params->paddings.at[2 * axis + 1];
        }
        int64_t widest = max64(padding.before, padding.after),
                mirrored = view->shape.sizes[axis] - (params->mode == PAD_REFLECT);
        if (min64(min64(padding.before, padding.after), padding.interior) < 0)
            return REFUSE(error, "the padding of axis %d is negative; use slice to cut", axis);
        if (axis == batch && (widest || padding.interior))
            return op_refuse_batch_axis(batch, error);
        if (params->mode != PAD_CONSTANT && widest > mirrored)
            return REFUSE(error, "a %s padding of axis %d can be at most %" PRId64 ", not %" PRId64,
                          modes[params->mode], axis, mirrored, widest);
        if (!view_pad(view, axis, &padding, error))
            return false;
    }
    return true;
}

const Op op_pad = {
    .name = "pad",
    .help = "Pads axes, as TensorFlow's Pad, PadV2 and MirrorPad do, and between elements, as XLA's interior "
            "padding does.",
    .args = args,
    .params_size = sizeof(Params),
    .plan = plan,
};
