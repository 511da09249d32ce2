// The parts of a path or a URL, by its text alone.
#pragma once

#include <stdbool.h>

// With its dot, or else the end of the path.
const char *path_extension(const char *path);

// In any letter case.
bool path_has_extension(const char *path, const char *extension);

// Where `part`, such as "/images/", last stands in the path, or NULL.
const char *path_find_last(const char *path, const char *part);

// Turns the backslashes of a path from Windows into slashes.
void path_use_slashes(char *path);
