// A new permutation of all the samples in each epoch.
#include "infeed/order/permute.h"
#include "infeed/order/repeats.h"

static SampleKey at(const Order *order, uint64_t position) {
    SampleKey sample_key = repeats_at(order, order->sample_count, position);
    sample_key.id = permute(sample_key.id, order->sample_count, permute_key(order->seed, sample_key.epoch));
    return sample_key;
}

const OrderKind order_shuffle = {.name = "shuffle-v1", .at = at};
