#include "transforms/layout/undo.h"

#include <math.h>

#include "transforms/kernels/cast.h"

// NaN if the result says nothing about the input.
static double undo_step(const Step *step, int64_t channels, double value) {
    int64_t channel = channels / step->radix % step->channels;
    switch (step->kind) {
    case STEP_NORMALIZE:
        return (value * step->std[channel % step->std_count] + step->mean[channel % step->mean_count]) *
               step->a;
    case STEP_ADD:
        return value - step->a;
    case STEP_MULTIPLY:
        return value / step->a;
    case STEP_QUANTIZE:
        return (value - step->b) * step->a;
    case STEP_ONE_HOT:
        return fabs(value - step->a) < fabs(value - step->b) ? (double)channel : NAN;
    default:
        return value;
    }
}

void undo_view(const View *view, const uint8_t *output, int64_t end, UndoSink *sink, void *context) {
    Odometer odometer;
    odometer_start(&odometer, view->dims, view->dim_count, view->origin, 0);
    int64_t count = shape_elements(&view->shape, 0);
    for (int64_t i = 0; i < count; i++, odometer_advance(&odometer)) {
        TableEntry source = view_resolve(view, odometer.at);
        if (source.pad || source.offset >= end)
            continue;
        double value;
        cast_elements(&value, DTYPE_FLOAT64, output + i * dtype_size(view->dtype), view->dtype, 1);
        for (int step = view->step_count - 1; step >= 0; step--)
            value = undo_step(&view->steps[step], source.channel, value);
        if (isfinite(value))
            sink(context, source.offset, value);
    }
}
