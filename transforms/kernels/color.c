// The definition of each colour kernel's result.
#include "transforms/kernels/color.h"

void color_to_grey_plain(uint8_t *out, const uint8_t *in, int64_t count) {
    for (int64_t i = 0; i < 3 * count; i += 3)
        out[i] = out[i + 1] = out[i + 2] = color_grey_of(in + i);
}

void color_blend_plain(uint8_t *levels, const uint8_t *bases, int64_t count, float factor) {
    for (int64_t i = 0; i < count; i++)
        levels[i] = color_blend_of(bases[i], levels[i], factor);
}

// The mix of float and double decides the hues that fall on a step, and so has to be Pillow's.
static int hue_of(const uint8_t *pixel, int value, int chroma) {
    int top = pixel[0] == value ? 0 : pixel[1] == value ? 1 : 2;
    float behind = (float)(value - pixel[(top + 2) % 3]) / (float)chroma,
          ahead = (float)(value - pixel[(top + 1) % 3]) / (float)chroma;
    double turns = (float)(2.0 * top + behind - ahead) / 6.0 + 1;
    return (int)((float)(turns - (int)turns) * 255.0);
}

// `fading` is in units of 1 / LEVEL_SQUARED.
static inline uint8_t faded(int value, int fading) {
    return (value * (LEVEL_SQUARED - fading) + LEVEL_SQUARED / 2) / LEVEL_SQUARED;
}

void color_turn_hue_plain(uint8_t *pixels, int64_t count, int shift) {
    enum { TOP, BOTTOM, FALLING, RISING };
    static const uint8_t roles[7][3] = {
        {TOP, RISING, BOTTOM}, {FALLING, TOP, BOTTOM}, {BOTTOM, TOP, RISING}, {BOTTOM, FALLING, TOP},
        {RISING, BOTTOM, TOP}, {TOP, BOTTOM, FALLING}, {TOP, RISING, BOTTOM}};
    for (uint8_t *pixel = pixels; count > 0; count--, pixel += 3) {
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
        for (int channel = 0; channel < 3; channel++)
            pixel[channel] = levels[roles[sixths / 255][channel]];
    }
}
