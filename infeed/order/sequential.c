// The samples in the order of their ids.
#include "infeed/order/repeats.h"

static SampleKey at(const Order *order, uint64_t position) {
    return repeats_at(order, order->sample_count, position);
}

const OrderKind order_sequential = {.name = "sequential-v1", .at = at};
