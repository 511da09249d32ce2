// Mixup and CutMix between two uint8 HWC images, as timm's `pair` mode does them.
#pragma once

#include "transforms/random.h"
#include "transforms/tensor.h"

typedef struct {
    double mixup, cutmix; // the alphas of their Beta distributions; 0 turns one off
    double cutmix_share;  // when both are on
    double probability;
} MixOdds;

// Changes both images. Returns the share of each that is still its own.
float mix_images(const MixOdds *odds, uint8_t *first, uint8_t *second, const Shape *shape, Random *random);

void mix_labels(float *first, float *second, int64_t count, float own);
