// A part of a source, such as its last 1%.
#pragma once

#include "base/error.h"

// `text` is FROM:TO by Python's rules. Each end is empty, a number of samples or a percentage.
bool range_resolve(const char *text, uint64_t total, uint64_t *first, uint64_t *count, Error *error);
