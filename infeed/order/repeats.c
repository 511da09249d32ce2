#include "infeed/order/repeats.h"

enum { REPEATED_TOGETHER = 16 };

SampleKey repeats_at(const Order *order, uint64_t size, uint64_t position) {
    uint64_t epoch = position / (size * order->repeats), place = position % (size * order->repeats);
    // A few samples go round together, each round starting one further on. So repeats stay in the same
    // batch or the next, yet a row that is mixed with its neighbour meets neither itself nor the same
    // partner.
    uint64_t first = place / (REPEATED_TOGETHER * order->repeats) * REPEATED_TOGETHER,
             within = place - first * order->repeats;
    uint64_t count = min64(REPEATED_TOGETHER, (int64_t)(size - first)), repeat = within / count;
    return (SampleKey){order->seed, epoch, first + (within + repeat) % count, repeat};
}
