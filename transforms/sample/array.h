// A stored array as a sample.
#pragma once

#include "transforms/sample/sample.h"

// The sample points into the bytes. `given_layout` names the stored axes, or is NULL.
bool sample_from_npy(Bytes bytes, const char *given_layout, Sample *sample, Error *error);

// Names the axes, unless `layout` is NULL, and moves the channels to the end.
bool sample_take_layout(Sample *sample, const char *layout, Error *error);
