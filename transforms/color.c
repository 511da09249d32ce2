#include "transforms/color.h"

#include <string.h>

#include "transforms/image.h"
#include "transforms/tone.h"

static inline uint8_t blend(int base, int level, float factor) {
    int mixed = (int)((float)base + factor * (float)(level - base));
    mixed = mixed < 0 ? 0 : mixed;
    return mixed > 255 ? 255 : mixed;
}

static void blend_with_level(const Rgb *image, int base, double factor) {
    uint8_t table[TONE_LEVELS];
    for (int level = 0; level < TONE_LEVELS; level++)
        table[level] = blend(base, level, (float)factor);
    tone_map(image, table);
}

void color_brightness(const Rgb *image, double factor) {
    blend_with_level(image, 0, factor);
}

void color_contrast(const Rgb *image, double factor) {
    int64_t count = rgb_pixels(image), sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += image_grey_of(image->data + i * RGB_CHANNELS);
    blend_with_level(image, (int)((sum + count / 2) / max64(count, 1)), factor);
}

void color_saturation(const Rgb *image, double factor) {
    // Gray is spread over the channels first, so that the blend is a flat loop that vectorises.
    enum { RUN = 256 * RGB_CHANNELS };
    uint8_t grays[RUN] = {0}, *levels = image->data;
    for (int64_t left = rgb_pixels(image) * RGB_CHANNELS; left > 0; left -= RUN) {
        int64_t count = min64(left, RUN);
        for (int64_t i = 0; i < count; i += RGB_CHANNELS)
            memset(grays + i, image_grey_of(levels + i), RGB_CHANNELS);
        for (int64_t i = 0; i < count; i++)
            levels[i] = blend(grays[i], levels[i], (float)factor);
        levels += count;
    }
}

static inline int sum_of_three(const uint8_t *middle) {
    return middle[-RGB_CHANNELS] + middle[0] + middle[RGB_CHANNELS];
}

// The base is a 3x3 mean in which the centre counts five times. The border has none and stays as it is.
static void sharpen_row(uint8_t *restrict out, const uint8_t *restrict in, int64_t stride, float factor) {
    for (int64_t i = RGB_CHANNELS; i < stride - RGB_CHANNELS; i++) {
        uint16_t sum = sum_of_three(in + i - stride) + sum_of_three(in + i) + sum_of_three(in + i + stride) +
                       4 * in[i] + 6;
        out[i] = blend(sum / 13, in[i], factor);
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

// The mix of float and double decides the hues that fall on a step, and so has to be Pillow's.
static int hue_of(const uint8_t *pixel, int value, int chroma) {
    int top = pixel[0] == value ? 0 : pixel[1] == value ? 1 : 2;
    float behind = (float)(value - pixel[(top + 2) % RGB_CHANNELS]) / (float)chroma,
          ahead = (float)(value - pixel[(top + 1) % RGB_CHANNELS]) / (float)chroma;
    double turns = (float)(2.0 * top + behind - ahead) / 6.0 + 1;
    return (int)((float)(turns - (int)turns) * 255.0);
}

// `fading` is in units of 1 / 255².
static inline uint8_t faded(int value, int fading) {
    enum { WHOLE = 255 * 255 };
    return (value * (WHOLE - fading) + WHOLE / 2) / WHOLE;
}

void color_hue(const Rgb *image, double turn) {
    enum { TOP, BOTTOM, FALLING, RISING };
    static const uint8_t roles[7][RGB_CHANNELS] = {
        {TOP, RISING, BOTTOM}, {FALLING, TOP, BOTTOM}, {BOTTOM, TOP, RISING}, {BOTTOM, FALLING, TOP},
        {RISING, BOTTOM, TOP}, {TOP, BOTTOM, FALLING}, {TOP, RISING, BOTTOM}};
    int shift = (int)(turn * 255);
    uint8_t *pixel = image->data;
    for (int64_t left = rgb_pixels(image); left > 0; left--, pixel += RGB_CHANNELS) {
        int value = (int)max64(pixel[0], max64(pixel[1], pixel[2])),
            chroma = value - (int)min64(pixel[0], min64(pixel[1], pixel[2]));
        if (chroma == 0)
            continue;
        int saturation = (int)((float)chroma / (float)value * 255.0),
            sixths = 6 * (uint8_t)(hue_of(pixel, value, chroma) + shift), within = sixths % 255;
        uint8_t levels[] = {[TOP] = value,
                            [BOTTOM] = faded(value, saturation * 255),
                            [FALLING] = faded(value, saturation * within),
                            [RISING] = faded(value, saturation * (255 - within))};
        for (int channel = 0; channel < RGB_CHANNELS; channel++)
            pixel[channel] = levels[roles[sixths / 255][channel]];
    }
}
