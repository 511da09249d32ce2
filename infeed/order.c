#include "infeed/order.h"

#define GOLDEN_RATIO 0x9E3779B97F4A7C15

enum { ROUNDS = 8, FEWEST_HALF_BITS = 3, REPEATED_TOGETHER = 16 };

Text order_name(const Order *order) {
    Text name = {0};
    text_append(&name, order->shuffle ? "shuffle-v1" : "sequential-v1");
    if (order->repeats > 1)
        text_append(&name, "-repeats-%" PRIu64, order->repeats);
    return name;
}

uint64_t order_epoch_size(const Order *order) {
    return order->sample_count * order->repeats;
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
    uint64_t epoch = position / order_epoch_size(order), place = position % order_epoch_size(order);
    // A few samples go round together, each round starting one further on. So repeats stay in the same
    // batch or the next, yet a row that is mixed with its neighbour meets neither itself nor the same
    // partner.
    uint64_t first = place / (REPEATED_TOGETHER * order->repeats) * REPEATED_TOGETHER,
             within = place - first * order->repeats;
    uint64_t count = min64(REPEATED_TOGETHER, (int64_t)(order->sample_count - first)),
             repeat = within / count;
    uint64_t index = first + (within + repeat) % count;
    if (order->shuffle)
        index = permute(index, order->sample_count, epoch_key(order->seed, epoch));
    return (Occasion){.seed = order->seed, .epoch = epoch, .id = index, .repeat = repeat};
}

Occasion order_substitute(const Order *order, uint64_t position, int attempt) {
    Occasion occasion = order_at(order, position);
    occasion.id =
        mix64(epoch_key(~order->seed, position) + (uint64_t)attempt * GOLDEN_RATIO) % order->sample_count;
    return occasion;
}
