#include "infeed/order/mixture.h"

#include "base/gcd.h"
#include "infeed/order/permute.h"

// More weights than this are hashed, so that the name is never cut.
enum { MAX_WEIGHTS_NAMED = 16, ANY_SOURCE = -1 };

static uint64_t partition_count(const Order *order) {
    return max64(order->partitions.count, 1);
}

static uint64_t sum_weights(const Order *order, int first, int end) {
    uint64_t sum = 0;
    for (int i = first; i < end; i++)
        sum += order->mixture.sources[i].weight;
    return sum;
}

// When a partition rounds up at a split: each has its own rank, so that together they are exact. The
// partitions that are a row ahead are neighbours by their rank at the split above, and these strides spread
// them evenly. The strides of the lower splits are fractions that whole numbers approach badly.
static uint64_t rounding_rank(uint64_t partition, uint64_t count, int depth, uint64_t weight,
                              uint64_t total) {
    static const uint64_t millionths[] = {618034, 414214, 732051, 302776};
    if (depth == 0 || count == 1)
        return partition;
    if (depth == 1) {
        int64_t nearest = (int64_t)(((__uint128_t)2 * weight * count + total) / ((__uint128_t)2 * total));
        uint64_t stride = clamp64(nearest, 1, (int64_t)count - 1);
        return partition * stride % count + partition / (count / gcd64(stride, count));
    }
    uint64_t stride = count * millionths[(depth - 2) % COUNT_OF(millionths)] / 1000000;
    while (gcd64(stride, count) != 1)
        stride++;
    return partition * stride % count;
}

// Goes down to the source that has the position, or to the one that is wanted. Leaves that source's own
// position.
static int descend(const Order *order, int wanted, uint64_t *position) {
    uint64_t count = partition_count(order), partition = *position % count, before = *position / count;
    int first = 0, end = order->mixture.count;
    for (int depth = 0; end - first > 1; depth++) {
        int middle = (first + end + 1) / 2;
        uint64_t weight = sum_weights(order, first, middle), total = sum_weights(order, first, end),
                 rank = rounding_rank(partition, count, depth, weight, total);
        // before * weight / total + (count - rank - 1/2) / count
        __uint128_t unit = (__uint128_t)2 * count * total, step = (__uint128_t)2 * count * weight,
                    exact = step * before + (__uint128_t)(2 * (count - rank) - 1) * total;
        uint64_t taken = exact / unit;
        if (wanted == ANY_SOURCE ? exact + step >= unit * (taken + 1) : wanted < middle) {
            end = middle;
            before = taken;
            partition = rank;
        } else {
            first = middle;
            before -= taken;
            partition = count - 1 - rank;
        }
    }
    *position = before * count + partition;
    return first;
}

Order mixture_order_of(const Order *order, int source) {
    const OrderSource *own = &order->mixture.sources[source];
    // With a seed of its own, so that sources of one size are not shuffled alike.
    return (Order){.kind = order->mixture.kind,
                   .seed = permute_key(order->seed, ~(uint64_t)source),
                   .sample_count = own->sample_count,
                   .repeats = order->repeats,
                   .partitions = own->partitions};
}

uint64_t mixture_next_position(const Order *order, int source, uint64_t position) {
    descend(order, source, &position);
    return position;
}

uint64_t mixture_find_position(const Order *order, int source, uint64_t own_position) {
    uint64_t count = partition_count(order), partition = 0, low = 0, high = SIZE_SATURATED / count;
    while (mixture_next_position(order, source, partition) != own_position % count)
        partition++;
    if (mixture_next_position(order, source, high * count + partition) <= own_position)
        return SIZE_SATURATED;
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;
        if (mixture_next_position(order, source, middle * count + partition) <= own_position)
            low = middle;
        else
            high = middle;
    }
    return low * count + partition;
}

static SampleKey at(const Order *order, uint64_t position) {
    int source = descend(order, ANY_SOURCE, &position);
    Order own = mixture_order_of(order, source);
    SampleKey sample_key = order_at(&own, position);
    sample_key.seed = order->seed;
    sample_key.id += order->mixture.sources[source].first_id;
    return sample_key;
}

static void name_settings(const Order *order, Text *name) {
    uint64_t hash = 0;
    text_append(name, "-weights");
    for (int i = 0; i < order->mixture.count; i++) {
        hash = mix64(hash + order->mixture.sources[i].weight);
        if (order->mixture.count <= MAX_WEIGHTS_NAMED)
            text_append(name, "-%" PRIu64, order->mixture.sources[i].weight);
    }
    if (order->mixture.count > MAX_WEIGHTS_NAMED)
        text_append(name, "-%016" PRIx64, hash);
    Order own = mixture_order_of(order, 0);
    own.repeats = 1; // they come last
    text_append(name, "-%s", order_name(&own).chars);
}

static uint64_t epoch_size(const Order *order) {
    return round_up((int64_t)order->sample_count, (int64_t)partition_count(order));
}

// From the same source, so that the shares hold.
static bool substitute(const Order *order, uint64_t position, int attempt, uint64_t draw, uint64_t *id) {
    (void)draw;
    int source = descend(order, ANY_SOURCE, &position);
    Order own = mixture_order_of(order, source);
    *id = order->mixture.sources[source].first_id + order_substitute(&own, position, attempt).id;
    return true;
}

const OrderKind order_mixture = {
    .name = "mixture-v1",
    .at = at,
    .name_settings = name_settings,
    .epoch_size = epoch_size,
    .substitute = substitute,
};
