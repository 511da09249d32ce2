#include "infeed/order.h"

#include "infeed/permute.h"

enum { REPEATED_TOGETHER = 16, SUBSTITUTES_FROM_WINDOW = 16 };

Text order_name(const Order *order) {
    Text name = {0};
    if (order->partitions.count)
        text_append(&name, "partitions-v1-%" PRId64 "-window-%" PRId64, order->partitions.count,
                    order->partitions.window);
    else
        text_append(&name, order->shuffle ? "shuffle-v1" : "sequential-v1");
    if (order->repeats > 1)
        text_append(&name, "-repeats-%" PRIu64, order->repeats);
    return name;
}

uint64_t order_epoch_size(const Order *order) {
    return round_up((int64_t)order->sample_count, max64(order->partitions.count, 1)) * order->repeats;
}

Partition order_partition(const Order *order, uint64_t position, uint64_t epoch) {
    return partition_of(&order->partitions, position % order->partitions.count,
                        permute_key(order->seed, epoch));
}

// Before any shuffle: the id is the sample's number within its epoch, and within its partition.
static Occasion unshuffled_at(const Order *order, uint64_t position) {
    uint64_t size = order->sample_count;
    if (order->partitions.count) {
        size = partition_size(&order->partitions, position % order->partitions.count);
        position /= order->partitions.count;
    }
    uint64_t epoch = position / (size * order->repeats), place = position % (size * order->repeats);
    // A few samples go round together, each round starting one further on. So repeats stay in the same
    // batch or the next, yet a row that is mixed with its neighbour meets neither itself nor the same
    // partner.
    uint64_t first = place / (REPEATED_TOGETHER * order->repeats) * REPEATED_TOGETHER,
             within = place - first * order->repeats;
    uint64_t count = min64(REPEATED_TOGETHER, (int64_t)(size - first)), repeat = within / count;
    return (Occasion){order->seed, epoch, first + (within + repeat) % count, repeat};
}

Occasion order_at(const Order *order, uint64_t position) {
    Occasion occasion = unshuffled_at(order, position);
    if (order->partitions.count) {
        Partition partition = order_partition(order, position, occasion.epoch);
        occasion.id = partition_sample(&partition, occasion.id);
    } else if (order->shuffle) {
        occasion.id = permute(occasion.id, order->sample_count, permute_key(order->seed, occasion.epoch));
    }
    return occasion;
}

Occasion order_substitute(const Order *order, uint64_t position, int attempt) {
    Occasion occasion = unshuffled_at(order, position);
    uint64_t draw = mix64(permute_key(~order->seed, position) + (uint64_t)attempt * GOLDEN_RATIO);
    if (order->partitions.count && attempt < SUBSTITUTES_FROM_WINDOW) { // which the host has at hand
        Partition partition = order_partition(order, position, occasion.epoch);
        Stretch window = partition_window(&partition, occasion.id);
        occasion.id = partition_run(&partition, window.first + draw % window.count).first;
    } else {
        occasion.id = draw % order->sample_count;
    }
    return occasion;
}
