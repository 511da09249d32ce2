#include "infeed/order/order.h"

#include "infeed/order/permute.h"

Text order_name(const Order *order) {
    Text name = {0};
    text_append(&name, "%s", order->kind->name);
    if (order->kind->name_settings)
        order->kind->name_settings(order, &name);
    if (order->repeats > 1)
        text_append(&name, "-repeats-%" PRIu64, order->repeats);
    return name;
}

uint64_t order_epoch_size(const Order *order) {
    return (order->kind->epoch_size ? order->kind->epoch_size(order) : order->sample_count) * order->repeats;
}

SampleKey order_at(const Order *order, uint64_t position) {
    return order->kind->at(order, position);
}

SampleKey order_substitute(const Order *order, uint64_t position, int attempt) {
    SampleKey sample_key = order_at(order, position);
    uint64_t draw = mix64(permute_key(~order->seed, position) + (uint64_t)attempt * GOLDEN_RATIO);
    if (!order->kind->substitute || !order->kind->substitute(order, position, attempt, draw, &sample_key.id))
        sample_key.id = draw % order->sample_count;
    return sample_key;
}
