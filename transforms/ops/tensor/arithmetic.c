// Arithmetic with a constant. It keeps the type, and integers wrap around, as in NumPy.
#include <math.h>

#include "transforms/kernels/cast.h"
#include "transforms/ops/op.h"

typedef struct {
    double value;
} Params;

static const Arg args[] = {
    ARG(Params, value, ARG_NUMBER, "a number that the type can hold", .bare = true),
    {0},
};

static double rounded_to(DType dtype, double value) {
    int64_t element[1];
    cast_elements(element, dtype, &value, DTYPE_FLOAT64, 1);
    cast_elements(&value, DTYPE_FLOAT64, element, dtype, 1);
    return value;
}

// The step runs in float32 or int64, between two casts.
static bool plan_step(View *view, StepKind kind, double a, double b, Error *error) {
    DType dtype = view->dtype, wide = dtype_is_float(dtype) ? DTYPE_FLOAT32 : DTYPE_INT64;
    if (dtype == DTYPE_BOOL || dtype == DTYPE_FLOAT64)
        return REFUSE(error, "there is no arithmetic on %s; cast it first", dtype_name(dtype));
    Step step = {kind, .to = wide, .a = rounded_to(dtype, a), .b = rounded_to(dtype, b)};
    return view_cast(view, wide, error) && view_add_step(view, step, -1, error) &&
           view_cast(view, dtype, error);
}

static bool plan_add(const void *untyped, View *view, Error *error) {
    const Params *params = untyped;
    return op_check_value(view->dtype, params->value, "value", error) &&
           plan_step(view, STEP_ADD, params->value, 0, error);
}

const Op op_add = {
    .name = "add",
    .help = "Adds a constant, and keeps the type. Integers wrap, as in NumPy.",
    .args = args,
    .params_size = sizeof(Params),
    .plan = plan_add,
};

static bool plan_multiply(const void *untyped, View *view, Error *error) {
    const Params *params = untyped;
    return op_check_value(view->dtype, params->value, "value", error) &&
           plan_step(view, STEP_MULTIPLY, params->value, 0, error);
}

const Op op_multiply = {
    .name = "multiply",
    .help = "Multiplies by a constant, and keeps the type. Integers wrap, as in NumPy.",
    .args = args,
    .params_size = sizeof(Params),
    .plan = plan_multiply,
};

typedef struct {
    double min, max;
} ClipParams;

static const Arg clip_args[] = {
    ARG(ClipParams, min, ARG_NUMBER, "the least value that is kept", .fallback = "-.inf"),
    ARG(ClipParams, max, ARG_NUMBER, "the greatest value that is kept", .fallback = ".inf"),
    {0},
};

static bool plan_clip(const void *untyped, View *view, Error *error) {
    const ClipParams *params = untyped;
    if (params->min > params->max)
        return REFUSE(error, "min is more than max");
    if (!dtype_is_float(view->dtype) &&
        (params->min != floor(params->min) || params->max != floor(params->max)))
        return REFUSE(error, "min and max must be whole numbers here; cast to a float type first");
    return plan_step(view, STEP_CLIP, params->min, params->max, error);
}

const Op op_clip = {
    .name = "clip",
    .help = "Limits values to a range, and keeps the type.",
    .args = clip_args,
    .params_size = sizeof(ClipParams),
    .plan = plan_clip,
};
