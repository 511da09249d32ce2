// An image that the augmentations change in place.
#pragma once

#include "base/scratch.h"

enum { RGB_CHANNELS = 3 };

typedef struct {
    uint8_t *data; // dense HWC
    int64_t height, width;
} Rgb;

extern const double rgb_imagenet_mean[RGB_CHANNELS], rgb_imagenet_std[RGB_CHANNELS];

static inline int64_t rgb_pixels(const Rgb *image) {
    return image->height * image->width;
}
