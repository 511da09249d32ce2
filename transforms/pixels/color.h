// Pillow's ImageEnhance, rounded as it rounds. A factor of 1 changes nothing, and 0 removes the quality.
#pragma once

#include "transforms/pixels/rgb.h"

void color_brightness(const Rgb *image, double factor);
void color_contrast(const Rgb *image, double factor);
void color_saturation(const Rgb *image, double factor);
bool color_sharpness(const Rgb *image, double factor, Scratch *scratch, Error *error);

// Gives all three channels the grey of Pillow's `convert("L")`.
void color_grayscale(const Rgb *image);

// Turns the hue by a share of the circle, through Pillow's 8-bit HSV.
void color_hue(const Rgb *image, double turn);
