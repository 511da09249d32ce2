#include "infeed/engine/normalization.h"

#include <math.h>

#include "transforms/kernels/cast.h"
#include "transforms/layout/arithmetic.h"

static bool is_float_cast(const Step *step) {
    return step->kind == STEP_CAST && dtype_is_float(step->to) && step->to != DTYPE_FLOAT64;
}

static const char *find_obstacle(const View *view, int first_step) {
    const Step *step = view->steps + first_step, *end = view->steps + view->step_count;
    while (step < end && is_float_cast(step)) // every float type holds a byte exactly
        step++;
    step += step < end && step->kind == STEP_NORMALIZE;
    step += step < end && is_float_cast(step);
    if (step < end)
        return step->kind == STEP_PAD ? "it is padded after it has become floats"
                                      : "it has arithmetic other than one normalize and a cast";
    if (view->mixes_rows || view->restore_shape.sizes[shape_find(&view->restore_shape, 'N')] != view->rows)
        return "its number of rows changes";
    return NULL;
}

// Devices flush subnormal numbers to zero, and each makes NaNs of its own.
static bool is_ordinary(float value) {
    return value == 0 || isnormal(value);
}

static bool stays_ordinary(float mean, float scale) {
    bool ok = is_ordinary(mean) && is_ordinary(scale);
    for (int byte = 0; ok && byte <= UINT8_MAX; byte++)
        ok = is_ordinary(((float)byte - mean) * scale);
    return ok;
}

// Returns an obstacle, or NULL.
static const char *copy_constants(Normalization *normalization, const Arithmetic *arithmetic,
                                  const View *view) {
    int64_t repeat = arithmetic->repeat, count = arithmetic->period;
    if (count > NORMALIZATION_MAX_CONSTANTS ||
        (view->row_stride % (repeat * count) != 0 && repeat % (view->row_stride * view->rows) != 0))
        return "its channels do not repeat in a short pattern that all rows share";
    const Stage *normalize = NULL;
    for (int i = 0; i < arithmetic->stage_count; i++)
        if (arithmetic->stages[i].step.kind == STEP_NORMALIZE)
            normalize = &arithmetic->stages[i];
    for (int64_t i = 0; i < count; i++) {
        int64_t at = arithmetic_chunk(arithmetic, i * repeat, 1).constants;
        normalization->mean[i] = normalize ? normalize->mean[at] : 0;
        normalization->scale[i] = normalize ? normalize->scale[at] : 1;
        if (!stays_ordinary(normalization->mean[i], normalization->scale[i]))
            return "it gives subnormal or infinite values";
    }
    normalization->dtype = view->dtype;
    normalization->repeat = repeat;
    normalization->count = count;
    return NULL;
}

bool normalization_take(Normalization *normalization, View *view, double fill, Error *error) {
    *normalization = (Normalization){0};
    if (view->input_dtype != DTYPE_UINT8 || !dtype_is_float(view->dtype))
        return true;
    int pad_count = 0;
    while (view->steps[pad_count].kind == STEP_PAD)
        pad_count++;
    normalization->obstacle = find_obstacle(view, pad_count);
    if (normalization->obstacle)
        return true;
    Arithmetic arithmetic;
    bool ok = arithmetic_plan(&arithmetic, view, error);
    if (ok)
        normalization->obstacle = copy_constants(normalization, &arithmetic, view);
    arithmetic_destroy(&arithmetic);
    if (normalization->count) {
        cast_fill(&normalization->fill, view->dtype, fill, 1);
        view->step_count = pad_count;
        view->dtype = DTYPE_UINT8;
        // Loops that differed only in their channels can now be merged.
        view->table_has_channels = false;
        for (int i = 0; i < view->dim_count; i++)
            view->dims[i].stride.channel = 0;
    }
    return ok;
}
