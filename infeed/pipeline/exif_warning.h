// No file says whether coordinates were made before or after a photo was turned by its EXIF orientation.
#pragma once

#include "infeed/pipeline/field.h"

// Looks at a few of the images that objects follow, and warns if one has an orientation while its decoder has
// not been told what to do with it.
void exif_warning_check(const Fields *fields, const Source *source, int64_t memory_limit,
                        const char *pipeline);
