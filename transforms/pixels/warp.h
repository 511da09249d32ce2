// Affine warps that keep the image's size, following Pillow's Image.transform.
#pragma once

#include "transforms/pixels/rgb.h"

typedef enum { WARP_BICUBIC, WARP_BILINEAR, WARP_NEAREST } WarpMethod;

// The point (x, y) of the output shows the input at (xx * x + xy * y + x0, yx * x + yy * y + y0).
typedef struct {
    double xx, xy, x0, yx, yy, y0;
} Affine;

// Anticlockwise, about the centre.
Affine warp_rotation(const Rgb *image, double degrees);

// Points outside the input take the colour `fill`.
bool warp_affine(const Rgb *image, Affine map, WarpMethod method, const uint8_t fill[RGB_CHANNELS],
                 Scratch *scratch, Error *error);

// Takes the nearest pixel, of any type. Leaves `out` as it is where it shows no part of `in`.
void warp_nearest(uint8_t *out, const uint8_t *in, const int64_t size[2], int64_t pixel_bytes, Affine map);
