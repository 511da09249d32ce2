#include "transforms/ops/op.h"

typedef struct {
    double scale;
    int64_t zero_point;
    int dtype; // an index of integer_types
} Params;

// In the order of DType, from DTYPE_UINT8.
static const char *const integer_types[] = {"uint8", "int8", "uint16", "int16", "int32", "int64", NULL};

static const Arg args[] = {
    ARG(Params, scale, ARG_NUMBER, "the size of one level", .bare = true, .min = 1e-30, .max = 1e30),
    ARG(Params, zero_point, ARG_INT, "the level that stands for 0", .fallback = "0"),
    ARG(Params, dtype, ARG_CHOICE, "the result's type", .fallback = "int8", .choices = integer_types),
    {0},
};

static bool plan(const void *untyped, View *view, Error *error) {
    const Params *params = untyped;
    DType dtype = DTYPE_UINT8 + params->dtype;
    Step step = {STEP_QUANTIZE, .to = DTYPE_FLOAT32, .a = params->scale, .b = (double)params->zero_point};
    // The cast saturates, which is the clamp.
    return op_check_value(dtype, step.b, "zero_point", error) && view_cast(view, DTYPE_FLOAT32, error) &&
           view_add_step(view, step, -1, error) && view_cast(view, dtype, error);
}

const Op op_quantize = {
    .name = "quantize",
    .help = "Computes `float32(x) / scale + zero_point`, clamps it to the type's range, and rounds it to "
            "nearest even.",
    .args = args,
    .params_size = sizeof(Params),
    .plan = plan,
};
