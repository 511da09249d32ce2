#include "transforms/op.h"

typedef struct {
    double scale;
    int64_t zero_point;
    int dtype;
} Params;

static const Arg args[] = {
    ARG(Params, scale, ARG_NUMBER, "the size of one level", .bare = true, .min = 1e-30, .max = 1e30),
    ARG(Params, zero_point, ARG_INT, "the level that stands for 0", .fallback = "0"),
    ARG(Params, dtype, ARG_CHOICE, "an integer type", .fallback = "int8", .choices = dtype_names),
    {0},
};

static bool plan(const void *untyped, View *view, Error *error) {
    const Params *params = untyped;
    if (dtype_is_float(params->dtype) || params->dtype == DTYPE_BOOL)
        return REFUSE(error, "dtype must be an integer type, not %s", dtype_name(params->dtype));
    Step step = {STEP_QUANTIZE, .to = DTYPE_FLOAT32, .a = params->scale, .b = (double)params->zero_point};
    // The cast saturates, which is the clamp.
    return op_check_value(params->dtype, step.b, "zero_point", error) &&
           view_cast(view, DTYPE_FLOAT32, error) && view_add_step(view, step, -1, error) &&
           view_cast(view, params->dtype, error);
}

const Op op_quantize = {"quantize", "float32(x) / scale + zero_point, clamped and rounded to nearest even.",
                        args, sizeof(Params), .plan = plan};
