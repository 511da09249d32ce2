// Tries suggested fields on a few samples, as the daemon would run them.
#pragma once

#include "base/value.h"
#include "infeed/dataset/source.h"

// `given` is a `fields` mapping. Adds a problem if it does not load, or if no sample that is tried is good.
void trial_run(const Value *given, const Source *source, int64_t memory_limit, Problems *problems);
