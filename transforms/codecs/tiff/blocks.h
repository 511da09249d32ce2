// Reading the strips or tiles that a region touches.
#pragma once

#include "transforms/codecs/tiff/file.h"

// Gives the region's values, with each pixel's channels together. Compressed or subsampled YCbCr comes as
// RGB.
bool tiff_read_blocks(TiffFile *file, const Region *region, Pixels *pixels, Scratch *scratch, Error *error);
