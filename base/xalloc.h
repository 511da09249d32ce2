// Memory for where nobody could be told of a failure: loading a configuration, or taking a connection.
#pragma once

#include "base/common.h"

// Zeroed, for `free`. If the system has none, tries again for some seconds and then ends the process.
void *xalloc(size_t size);
