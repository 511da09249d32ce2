// Which sample stands at which position. Saved states depend on this: an order never changes under its name.
#pragma once

#include "base/text.h"
#include "infeed/partitions.h"
#include "transforms/random.h"

typedef struct {
    bool shuffle;
    uint64_t seed;
    uint64_t sample_count;
    uint64_t repeats;      // of each sample in an epoch; at least 1
    Partitions partitions; // has no count with the global shuffle
} Order;

Text order_name(const Order *order);

// Partitions take the positions in turn, so theirs is rounded up to a whole round.
uint64_t order_epoch_size(const Order *order);

// A partition has epochs of its own.
Occasion order_at(const Order *order, uint64_t position);

// What to try in the place of a bad sample.
Occasion order_substitute(const Order *order, uint64_t position, int attempt);

// The partition of a position, as it is arranged in an epoch.
Partition order_partition(const Order *order, uint64_t position, uint64_t epoch);
