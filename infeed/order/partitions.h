// The shuffle for buckets. The dataset is cut into runs of neighbouring samples, which are dealt to the
// partitions in turn, once and for all. In each epoch a partition puts its runs in a new order, takes them a
// window at a time, and shuffles the samples within each window.
#pragma once

#include "base/args.h"
#include "infeed/order/order.h"

extern const Arg partitions_args[];

// There must be a sample for each partition.
void partitions_fit(Partitions *partitions, uint64_t sample_count, uint64_t sample_bytes);

// One partition in one epoch. A place counts its samples with the runs in that epoch's order.
typedef struct {
    const Partitions *all;
    uint64_t number, key, size;
    uint64_t whole_runs, rest, rest_slot; // the rest is a short run, which stands before that whole one
} Partition;

typedef struct {
    uint64_t first, count;
} Stretch;

// Sizes differ by at most one.
uint64_t partition_size(const Partitions *all, uint64_t number);

// The partition of a position, as it is arranged in an epoch. Each partition has epochs of its own.
Partition partition_at(const Order *order, uint64_t position, uint64_t epoch);

// The places of the window that holds this one.
Stretch partition_window(const Partition *partition, uint64_t place);

// The ids from this place to the end of its run.
Stretch partition_run(const Partition *partition, uint64_t place);
