#include "infeed/order.h"

#define GOLDEN_RATIO 0x9E3779B97F4A7C15

enum { ROUNDS = 8, FEWEST_HALF_BITS = 3 };

const char *order_name(const Order *order) {
    return order->shuffle ? "shuffle-v1" : "sequential-v1";
}

static uint64_t epoch_key(uint64_t seed, uint64_t epoch) {
    return mix64(mix64(seed + GOLDEN_RATIO) ^ mix64(epoch + 2 * GOLDEN_RATIO));
}

// A Feistel network permutes the next power of four; applying it until the result is in range permutes
// just the range.
static uint64_t permute(uint64_t index, uint64_t count, uint64_t key) {
    int half = FEWEST_HALF_BITS;
    while ((uint64_t)1 << 2 * half < count)
        half++;
    uint64_t mask = ((uint64_t)1 << half) - 1;
    do {
        uint64_t left = index >> half, right = index & mask;
        for (uint64_t round = 1; round <= ROUNDS; round++) {
            uint64_t next = left ^ (mix64(key + round * GOLDEN_RATIO + (right << 8)) & mask);
            left = right;
            right = next;
        }
        index = left << half | right;
    } while (index >= count);
    return index;
}

Occasion order_at(const Order *order, uint64_t position) {
    uint64_t epoch = position / order->sample_count, index = position % order->sample_count;
    if (order->shuffle)
        index = permute(index, order->sample_count, epoch_key(order->seed, epoch));
    return (Occasion){.seed = order->seed, .epoch = epoch, .id = index};
}

Occasion order_substitute(const Order *order, uint64_t position, int attempt) {
    Occasion occasion = order_at(order, position);
    occasion.id =
        mix64(epoch_key(~order->seed, position) + (uint64_t)attempt * GOLDEN_RATIO) % order->sample_count;
    return occasion;
}
