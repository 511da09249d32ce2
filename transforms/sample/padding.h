// Padding that is put off like the rest of a sample's work, so that a later crop never makes the part that it
// cuts away, and the last padding goes straight into the batch.
#pragma once

#include "base/args.h"
#include "transforms/sample/sample.h"

// Grows the sample to `shape`, with `before[axis]` new elements in front on each axis. They hold `value`,
// which is one number, or one for each element of the last axis.
bool padding_add(Sample *sample, const Shape *shape, const int64_t *before, Numbers value,
                 SampleContext *context, Error *error);
