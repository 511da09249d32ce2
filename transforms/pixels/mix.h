// Mixup and CutMix between two images, as timm's `pair` mode does them.
#pragma once

#include "transforms/random.h"

typedef struct {
    double mixup, cutmix; // the alphas of their Beta distributions; 0 turns one off
    double cutmix_share;  // when both are on
    double probability;
} MixOdds;

bool mix_may_blend(const MixOdds *odds);

typedef struct {
    bool blends;
    float own_share;         // of each image
    int64_t low[2], high[2]; // the box that is swapped; empty if there is none
    int64_t size[2];         // of the image that the box lies in
} Mix;

Mix mix_draw(const MixOdds *odds, const int64_t size[2], Random *random);

// Two images, one right after the other.
typedef struct {
    uint8_t *data;
    int64_t size[2], pixel_bytes;
} MixPair;

// Only uint8 can be blended. In a pair of another size, the box covers the same part of the picture.
void mix_apply(const Mix *mix, const MixPair *pair);

void mix_labels(float *first, float *second, int64_t count, float own);
