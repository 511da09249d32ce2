// What the BMP and GIF codecs share. stb_image takes a file's missing end for zeros, so they check that
// first.
#pragma once

#include "transforms/codecs/image.h"

// Decodes a file that is known to have `size` into `out`, as RGB.
bool image_stb_decode(const char *format, Bytes file, const int64_t size[2], Pixels out, Scratch *scratch,
                      Error *error);
