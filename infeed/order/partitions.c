#include "infeed/order/partitions.h"

#include "infeed/order/permute.h"
#include "infeed/order/repeats.h"

// A run is one request. Longer ones cost fewer requests, and shorter ones mix sorted data better.
// These are part of the order.
#define USUAL_RUN 96
#define MIN_RUN_BYTES (4 * MIB)
#define MAX_RUN_BYTES (64 * MIB)
#define SUBSTITUTES_FROM_WINDOW 16

const Arg partitions_args[] = {
    {"partitions", ARG_INT, offsetof(Partitions, count),
     .help = "how many parts the dataset is split into; it must divide batch_size, and be a multiple of "
             "every number of hosts that may train",
     .min = 1, .max = 1 << 20},
    ARG(Partitions, window, ARG_SIZE, "how much of the stored data each partition shuffles at a time",
        .min = 1, .max = 1e15),
    {0},
};

void partitions_fit(Partitions *partitions, uint64_t sample_count, uint64_t sample_bytes) {
    int64_t bytes = max64((int64_t)sample_bytes, 1), window = partitions->window / bytes,
            run = min64(max64(USUAL_RUN, MIN_RUN_BYTES / bytes), MAX_RUN_BYTES / bytes);
    partitions->sample_count = sample_count;
    partitions->sample_bytes = bytes;
    partitions->run = max64(min64(min64(run, window), (int64_t)sample_count / partitions->count), 1);
    partitions->window_runs = max64(window / (int64_t)partitions->run, 1);
}

uint64_t partition_size(const Partitions *all, uint64_t number) {
    return all->sample_count / all->count + (number < all->sample_count % all->count);
}

Partition partition_at(const Order *order, uint64_t position, uint64_t epoch) {
    const Partitions *all = &order->partitions;
    uint64_t number = position % all->count, epoch_key = permute_key(order->seed, epoch);
    Partition partition = {all, number, permute_key(epoch_key, number), partition_size(all, number),
                           .whole_runs = all->sample_count / all->count / all->run};
    partition.rest = partition.size - partition.whole_runs * all->run;
    partition.rest_slot = partition.rest ? partition.key % (partition.whole_runs + 1) : partition.whole_runs;
    return partition;
}

static uint64_t first_place(const Partition *partition, uint64_t slot) {
    return slot <= partition->rest_slot ? slot * partition->all->run
                                        : (slot - 1) * partition->all->run + partition->rest;
}

static uint64_t slot_of(const Partition *partition, uint64_t place) {
    return (place < first_place(partition, partition->rest_slot + 1)
                ? place
                : place + partition->all->run - partition->rest) /
           partition->all->run;
}

// The runs are shared out evenly, so that no epoch ends with a tiny window.
Stretch partition_window(const Partition *partition, uint64_t place) {
    __uint128_t slots = partition->whole_runs + (partition->rest > 0),
                windows = (slots + partition->all->window_runs - 1) / partition->all->window_runs,
                window = ((slot_of(partition, place) + 1) * windows - 1) / slots;
    uint64_t first = first_place(partition, window * slots / windows);
    return (Stretch){first, first_place(partition, (window + 1) * slots / windows) - first};
}

Stretch partition_run(const Partition *partition, uint64_t place) {
    const Partitions *all = partition->all;
    uint64_t slot = slot_of(partition, place), within = place - first_place(partition, slot),
             whole = partition->whole_runs * all->run;
    if (slot == partition->rest_slot) { // the short runs end the dataset
        uint64_t before = partition->number * (all->sample_count / all->count - whole) +
                          min64((int64_t)partition->number, (int64_t)(all->sample_count % all->count));
        return (Stretch){whole * all->count + before + within, partition->rest - within};
    }
    uint64_t round = permute(slot - (slot > partition->rest_slot), partition->whole_runs, partition->key);
    return (Stretch){(round * all->count + partition->number) * all->run + within, all->run - within};
}

// The id of the epoch's sample number `index`.
static uint64_t partition_sample(const Partition *partition, uint64_t index) {
    Stretch window = partition_window(partition, index);
    return partition_run(partition, window.first + permute(index - window.first, window.count,
                                                           permute_key(partition->key, window.first)))
        .first;
}

// Partitions take the positions in turn. The id is the sample's number within its partition's epoch.
static SampleKey unshuffled_at(const Order *order, uint64_t position) {
    const Partitions *all = &order->partitions;
    return repeats_at(order, partition_size(all, position % all->count), position / all->count);
}

static SampleKey at(const Order *order, uint64_t position) {
    SampleKey sample_key = unshuffled_at(order, position);
    Partition partition = partition_at(order, position, sample_key.epoch);
    sample_key.id = partition_sample(&partition, sample_key.id);
    return sample_key;
}

static void name_settings(const Order *order, Text *name) {
    text_append(name, "-%" PRId64 "-window-%" PRId64, order->partitions.count, order->partitions.window);
}

// Rounded up to a whole round of the partitions.
static uint64_t epoch_size(const Order *order) {
    return round_up((int64_t)order->sample_count, order->partitions.count);
}

// The first attempts stay in the window, which the host has at hand.
static bool substitute(const Order *order, uint64_t position, int attempt, uint64_t draw, uint64_t *id) {
    if (attempt >= SUBSTITUTES_FROM_WINDOW)
        return false;
    SampleKey sample_key = unshuffled_at(order, position);
    Partition partition = partition_at(order, position, sample_key.epoch);
    Stretch window = partition_window(&partition, sample_key.id);
    *id = partition_run(&partition, window.first + draw % window.count).first;
    return true;
}

const OrderKind order_partitions = {
    .name = "partitions-v1",
    .at = at,
    .name_settings = name_settings,
    .epoch_size = epoch_size,
    .substitute = substitute,
};
