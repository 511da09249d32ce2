// The `mix` key. Rows 2k and 2k+1 of the global batch are partners, so a block's bytes do not depend on
// who holds the other blocks.
#pragma once

#include "infeed/field.h"
#include "transforms/mix.h"

typedef struct {
    const char *image, *label; // NULL without the key
    int64_t classes;
    double smoothing;
    MixOdds odds;
    Place place;
    int image_index, label_index;
} Mixing;

extern const Arg mixing_args[];

// Before the fields are bound, since it ends the label's transforms with a one_hot.
void mixing_parse(Mixing *mixing, const Value *given, Field *fields, int count, Problems *problems);

// After they are.
void mixing_check(const Mixing *mixing, const Field *fields, int64_t batch_size, Problems *problems);
