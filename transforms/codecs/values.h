// An image's stored values, for the uses that take them as numbers and not as colours.
#pragma once

#include "transforms/codecs/image.h"

// Whether the opened image can be put to that use.
bool values_check(const Image *image, ImageUse use, Error *error);

// Turns what `image_decode` gave into `dtype`, and into one channel for a mask. Leaves RGB alone.
bool values_convert(const Image *image, const Region *region, DType dtype, Pixels *pixels, Scratch *scratch,
                    Error *error);
