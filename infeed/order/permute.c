#include "infeed/order/permute.h"

enum { ROUNDS = 8, MIN_HALF_BITS = 3 };

uint64_t permute_key(uint64_t seed, uint64_t number) {
    return mix64(mix64(seed + GOLDEN_RATIO) ^ mix64(number + 2 * GOLDEN_RATIO));
}

// A Feistel network permutes the next power of four; applying it until the result is in range permutes
// just the range.
uint64_t permute(uint64_t index, uint64_t count, uint64_t key) {
    int half = MIN_HALF_BITS;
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
