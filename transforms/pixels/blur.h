#pragma once

#include "transforms/pixels/rgb.h"

// With more, the weights would be too small for their 14 bits.
enum { BLUR_MAX_TAPS = 127 };

// torchvision's Gaussian blur, with an odd number of taps. The image is mirrored about its outermost pixels.
// Its buffer has slack, and is not `out`.
bool blur_gaussian(uint8_t *out, const Rgb *image, int taps, double sigma, Scratch *scratch, Error *error);
