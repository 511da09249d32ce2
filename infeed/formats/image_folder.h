#pragma once

#include <stdbool.h>

// Whether a file of that name is a sample. The samples' ids depend on it, so it never changes.
bool image_folder_takes(const char *path);
