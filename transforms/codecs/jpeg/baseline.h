// The project's own decoder, for baseline JPEGs that are grey, 4:4:4, 4:2:2 or 4:2:0. It gives libjpeg's
// pixels, or nothing: whatever is damaged or odd is left to libjpeg, which then has the last word.
#pragma once

#include "transforms/codecs/jpeg/scan.h"

// The region counts the image's pixels after its halvings. A failure whose kind is ERROR_NONE leaves the
// image to libjpeg.
bool baseline_decode(Scan *scan, const Image *image, const Region *region, Pixels *pixels, Scratch *scratch,
                     Error *error);

// Finds all `scan_mark_count` marks. False if the image is damaged anywhere, or memory is short.
bool baseline_mark(Scan *scan, SeekMark *marks, Scratch *scratch);
