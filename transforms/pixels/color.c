#include "transforms/pixels/color.h"

#include <string.h>

#include "transforms/kernels/kernels.h"

// The bases of a blend are made this many levels at a time, so that they stay in the cache.
enum { RUN = 512 * RGB_CHANNELS };

static int64_t level_count(const Rgb *image) {
    return rgb_pixels(image) * RGB_CHANNELS;
}

static void blend_with_level(const Rgb *image, int base, double factor) {
    uint8_t bases[RUN];
    memset(bases, base, sizeof bases);
    for (int64_t done = 0, count = level_count(image); done < count; done += RUN)
        kernels.color.blend(image->data + done, bases, min64(count - done, RUN), (float)factor);
}

// Returns how many levels it has made.
static int64_t grey_run(uint8_t greys[RUN], const Rgb *image, int64_t first) {
    int64_t count = min64(level_count(image) - first, RUN);
    kernels.color.to_grey(greys, image->data + first, count / RGB_CHANNELS);
    return count;
}

void color_brightness(const Rgb *image, double factor) {
    blend_with_level(image, 0, factor);
}

void color_contrast(const Rgb *image, double factor) {
    uint8_t greys[RUN];
    int64_t pixels = rgb_pixels(image), sum = 0;
    for (int64_t done = 0; done < level_count(image); done += RUN) {
        // Adding every channel, in 32 bits, makes a flat loop that vectorises.
        int32_t run_sum = 0;
        for (int64_t i = 0, count = grey_run(greys, image, done); i < count; i++)
            run_sum += greys[i];
        sum += run_sum / RGB_CHANNELS;
    }
    blend_with_level(image, (int)((sum + pixels / 2) / max64(pixels, 1)), factor);
}

void color_saturation(const Rgb *image, double factor) {
    uint8_t greys[RUN];
    for (int64_t done = 0; done < level_count(image); done += RUN)
        kernels.color.blend(image->data + done, greys, grey_run(greys, image, done), (float)factor);
}

void color_grayscale(const Rgb *image) {
    kernels.color.to_grey(image->data, image->data, rgb_pixels(image));
}

static inline int sum_of_three(const uint8_t *middle) {
    return middle[-RGB_CHANNELS] + middle[0] + middle[RGB_CHANNELS];
}

// The base is a 3x3 mean in which the centre counts five times. The border has none and stays as it is.
static void sharpen_row(uint8_t *restrict out, const uint8_t *restrict in, int64_t stride, float factor) {
    for (int64_t i = RGB_CHANNELS; i < stride - RGB_CHANNELS; i++) {
        uint16_t sum = sum_of_three(in + i - stride) + sum_of_three(in + i) + sum_of_three(in + i + stride) +
                       4 * in[i] + 6;
        out[i] = color_blend_of(sum / 13, in[i], factor);
    }
}

bool color_sharpness(const Rgb *image, double factor, Scratch *scratch, Error *error) {
    int64_t stride = image->width * RGB_CHANNELS;
    uint8_t *before = scratch_alloc(scratch, image->height * stride, error);
    if (!before)
        return false;
    memcpy(before, image->data, image->height * stride);
    for (int64_t y = 1; y < image->height - 1; y++)
        sharpen_row(image->data + y * stride, before + y * stride, stride, (float)factor);
    return true;
}

void color_hue(const Rgb *image, double turn) {
    kernels.color.turn_hue(image->data, rgb_pixels(image), (int)(turn * 255));
}
