// Small text files, as users save them.
#pragma once

#include "infeed/store/files.h"

// The lines of a small text file, without a byte-order mark, line ends or blank lines at its end.
bool lines_read(const char *path, Arena *arena, Paths *lines, Error *error);
bool lines_split(Bytes text, const char *path, Arena *arena, Paths *lines, Error *error);
