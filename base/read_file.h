#pragma once

#include "base/arena.h"
#include "base/error.h"

// A whole small file, with a NUL after it. The message of a failure does not name the file.
bool read_file(const char *path, int64_t limit, Arena *arena, Bytes *content, Error *error);
