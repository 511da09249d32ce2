// An image that the augmentations change in place.
#pragma once

#include "transforms/sample.h"

enum { RGB_CHANNELS = 3 };

typedef struct {
    uint8_t *data; // dense HWC
    int64_t height, width;
} Rgb;

extern const double rgb_imagenet_mean[RGB_CHANNELS], rgb_imagenet_std[RGB_CHANNELS];

bool rgb_check_spec(const SampleSpec *spec, Error *error);

// Makes the sample's pixels writable.
bool rgb_from_sample(Rgb *image, Sample *sample, SampleContext *context, Error *error);

// A colour is one number for all channels, or one for each.
bool rgb_check_color(int count, const char *name, Error *error);

static inline int64_t rgb_pixels(const Rgb *image) {
    return image->height * image->width;
}
