// Lets `explain` watch one field on its way through the sample transforms. Watching changes nothing.
#pragma once

#include "transforms/sample/sample.h"

typedef struct {
    const char *name;
    int depth;       // inside how many `one_of`s it lies
    bool is_skipped; // by its `probability`
} ObservedStep;

typedef struct Observer {
    // What the running transform has drawn. Crops, flips and the like are in the trace instead.
    void (*draw)(struct Observer *observer, const char *name, double value);
    // After each step. A `one_of` comes before the steps of its branch.
    void (*step)(struct Observer *observer, ObservedStep step, const Sample *sample,
                 const struct Trace *trace);
} Observer;

// `name` must be a constant. NaN stands for a choice that has no amount.
static inline void observe_draw(const SampleContext *context, const char *name, double value) {
    if (context->observer)
        context->observer->draw(context->observer, name, value);
}

static inline bool observe_step(const SampleContext *context, ObservedStep step, const Sample *sample) {
    if (context->observer)
        context->observer->step(context->observer, step, sample, context->trace);
    return true;
}
