// Changes that map each channel's levels through a table. They give the same bytes as Pillow's ImageOps.
#pragma once

#include "transforms/pixels/rgb.h"

enum { TONE_LEVELS = 256 };

void tone_map(const Rgb *image, const uint8_t table[TONE_LEVELS]);

void tone_autocontrast(const Rgb *image);
void tone_equalize(const Rgb *image);
void tone_posterize(const Rgb *image, int kept_bits);
// Inverts the levels from `threshold` up.
void tone_solarize(const Rgb *image, int threshold);
// Adds at most 128 to the lower half of the levels.
void tone_lift_shadows(const Rgb *image, int amount);
