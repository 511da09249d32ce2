// Which sample stands at which position. Saved states depend on this: an order never changes under its name.
#pragma once

#include "transforms/random.h"

typedef struct {
    bool shuffle;
    uint64_t seed;
    uint64_t sample_count;
} Order;

const char *order_name(const Order *order);
Occasion order_at(const Order *order, uint64_t position);

// What to try in the place of a bad sample.
Occasion order_substitute(const Order *order, uint64_t position, int attempt);
