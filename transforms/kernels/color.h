// The inner loops of the colour changes. They give the same bytes as Pillow.
#pragma once

#include "base/common.h"

// In 16 bits. They add up to one, so grey stays exact.
enum { RED_TO_GREY = 19595, GREEN_TO_GREY = 38470, BLUE_TO_GREY = 7471, GREY_BITS = 16 };

static inline uint8_t color_grey_of(const uint8_t *rgb) {
    int sum = RED_TO_GREY * rgb[0] + GREEN_TO_GREY * rgb[1] + BLUE_TO_GREY * rgb[2];
    return (sum + (1 << (GREY_BITS - 1))) >> GREY_BITS;
}

static inline uint8_t color_blend_of(int base, int level, float factor) {
    int mixed = (int)((float)base + factor * (float)(level - base));
    mixed = mixed < 0 ? 0 : mixed;
    return mixed > 255 ? 255 : mixed;
}

// The product of two levels at their brightest.
enum { LEVEL_SQUARED = 255 * 255 };

typedef struct {
    // Gives all three channels of `count` RGB pixels their grey. `out` may be `in`, which has slack.
    void (*to_grey)(uint8_t *out, const uint8_t *in, int64_t count);
    // Scales the distance of each of `count` levels from its base.
    void (*blend)(uint8_t *levels, const uint8_t *bases, int64_t count, float factor);
    // Adds `shift` to the hue of `count` RGB pixels in 8-bit HSV. `pixels` has slack to read.
    void (*turn_hue)(uint8_t *pixels, int64_t count, int shift);
} ColorKernels;

void color_to_grey_plain(uint8_t *out, const uint8_t *in, int64_t count);
void color_blend_plain(uint8_t *levels, const uint8_t *bases, int64_t count, float factor);
void color_turn_hue_plain(uint8_t *pixels, int64_t count, int shift);

void color_kernels_add_avx2(ColorKernels *table);
