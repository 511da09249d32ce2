// For work at load time that mostly waits on storage.
#pragma once

#include "base/error.h"

// Calls `run` with each number below `count`, on several threads. Stops after a failure, and reports that of
// the lowest number, so that the message is always the same.
bool parallel_each(size_t count, bool (*run)(void *context, size_t number, Error *error), void *context,
                   Error *error);
