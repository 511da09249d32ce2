#include "transforms/ops/op.h"

typedef struct {
    int dtype;
} Params;

static const Arg args[] = {
    ARG(Params, dtype, ARG_CHOICE, "the new type", .bare = true, .choices = dtype_names),
    {0},
};

static bool plan(const void *untyped, View *view, Error *error) {
    const Params *params = untyped;
    return view_cast(view, params->dtype, error);
}

const Op op_cast = {
    .name = "cast",
    .help = "Changes the type. Floats round to nearest even and keep subnormals. Float to integer truncates "
            "and saturates, and NaN gives 0. Integers wrap.",
    .args = args,
    .params_size = sizeof(Params),
    .plan = plan,
};
