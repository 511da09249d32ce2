#include "transforms/pixels/tone.h"

typedef void MakeTable(uint8_t *table, const int64_t *histogram, int darkest, int lightest);

static void map_channels(const Rgb *image, const uint8_t *red, const uint8_t *green, const uint8_t *blue) {
    uint8_t *pixel = image->data;
    for (int64_t left = rgb_pixels(image); left > 0; left--, pixel += RGB_CHANNELS) {
        pixel[0] = red[pixel[0]];
        pixel[1] = green[pixel[1]];
        pixel[2] = blue[pixel[2]];
    }
}

void tone_map(const Rgb *image, const uint8_t table[TONE_LEVELS]) {
    map_channels(image, table, table, table);
}

// `make_table` starts from the identity, and is not asked about a flat channel.
static void map_by_histogram(const Rgb *image, MakeTable *make_table) {
    int64_t histograms[RGB_CHANNELS][TONE_LEVELS] = {0};
    uint8_t tables[RGB_CHANNELS][TONE_LEVELS];
    const uint8_t *pixel = image->data;
    for (int64_t left = rgb_pixels(image); left > 0; left--, pixel += RGB_CHANNELS)
        for (int channel = 0; channel < RGB_CHANNELS; channel++)
            histograms[channel][pixel[channel]]++;
    for (int channel = 0; channel < RGB_CHANNELS; channel++) {
        int darkest = TONE_LEVELS, lightest = 0;
        for (int level = 0; level < TONE_LEVELS; level++) {
            tables[channel][level] = level;
            if (histograms[channel][level]) {
                darkest = (int)min64(darkest, level);
                lightest = level;
            }
        }
        if (darkest < lightest)
            make_table(tables[channel], histograms[channel], darkest, lightest);
    }
    map_channels(image, tables[0], tables[1], tables[2]);
}

static void stretch_levels(uint8_t *table, const int64_t *histogram, int darkest, int lightest) {
    (void)histogram;
    double scale = 255.0 / (lightest - darkest);
    for (int level = darkest; level <= lightest; level++)
        table[level] = clamp64((int64_t)(level * scale - darkest * scale), 0, 255);
}

void tone_autocontrast(const Rgb *image) {
    map_by_histogram(image, stretch_levels);
}

static void spread_levels(uint8_t *table, const int64_t *histogram, int darkest, int lightest) {
    int64_t spread = 0, darker = 0;
    for (int level = darkest; level < lightest; level++)
        spread += histogram[level];
    int64_t per_level = spread / 255;
    for (int level = darkest; level <= lightest && per_level > 0; darker += histogram[level++])
        table[level] = min64((darker + per_level / 2) / per_level, 255);
}

void tone_equalize(const Rgb *image) {
    map_by_histogram(image, spread_levels);
}

void tone_posterize(const Rgb *image, int kept_bits) {
    uint8_t *levels = image->data, mask = 0xFF00 >> clamp64(kept_bits, 0, 8) & 0xFF;
    for (int64_t i = 0, count = rgb_pixels(image) * RGB_CHANNELS; i < count; i++)
        levels[i] &= mask;
}

void tone_solarize(const Rgb *image, int threshold) {
    uint8_t *levels = image->data;
    for (int64_t i = 0, count = rgb_pixels(image) * RGB_CHANNELS; i < count; i++)
        levels[i] = levels[i] < threshold ? levels[i] : 255 - levels[i];
}

void tone_lift_shadows(const Rgb *image, int amount) {
    uint8_t *levels = image->data;
    for (int64_t i = 0, count = rgb_pixels(image) * RGB_CHANNELS; i < count; i++)
        levels[i] += levels[i] < TONE_LEVELS / 2 ? amount : 0;
}
