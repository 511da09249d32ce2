// timm's RandAugment strings, such as rand-m9-mstd0.5-inc1.
#pragma once

#include "base/error.h"

// The magnitude at which an op has its nominal strength.
#define RAND_FULL_MAGNITUDE 10.0

typedef struct {
    double magnitude, deviation, max_magnitude, probability;
    int layers;
    bool is_uniform;    // magnitudes are drawn from 0 to `magnitude`
    bool is_increasing; // every op grows stronger with the magnitude
} RandPolicy;

bool rand_policy_parse(RandPolicy *policy, const char *text, Error *error);
