// An order maps a position to a sample and an epoch. Saved states depend on this: an order never changes
// under its name. To add one, write its file in this folder and declare it here.
#pragma once

#include "base/text.h"
#include "transforms/random.h"

typedef struct OrderKind OrderKind;

// The settings of `order_partitions`.
typedef struct {
    int64_t count, window; // as given; the window in bytes
    uint64_t sample_count, sample_bytes;
    uint64_t run, window_runs; // the samples in a run, and the most runs in a window
} Partitions;

// One source of `order_mixture`.
typedef struct {
    uint64_t weight, first_id, sample_count;
    Partitions partitions;
} OrderSource;

typedef struct {
    const OrderKind *kind;
    uint64_t seed;
    uint64_t sample_count;
    uint64_t repeats;      // of each sample in an epoch; at least 1
    Partitions partitions; // has a count only with `order_partitions`, or a mixture of those
    struct {
        const OrderKind *kind; // of each source
        const OrderSource *sources;
        int count; // 0 unless this is `order_mixture`
    } mixture;
} Order;

// What a kind of order implements. Each function depends on nothing but its arguments.
struct OrderKind {
    const char *name; // with its version
    SampleKey (*at)(const Order *order, uint64_t position);
    // Optional: adds the settings that decide the order to its name.
    void (*name_settings)(const Order *order, Text *name);
    // Optional: the positions in an epoch without repeats, if that is not the number of samples.
    uint64_t (*epoch_size)(const Order *order);
    // Optional: makes a random number the id to try in the place of a bad sample. False lets it be any
    // sample.
    bool (*substitute)(const Order *order, uint64_t position, int attempt, uint64_t draw, uint64_t *id);
};

extern const OrderKind order_sequential, order_shuffle, order_partitions, order_mixture;

Text order_name(const Order *order);
uint64_t order_epoch_size(const Order *order);
SampleKey order_at(const Order *order, uint64_t position);

enum { MAX_SUBSTITUTES = 100 };

// What to try in the place of a bad sample.
SampleKey order_substitute(const Order *order, uint64_t position, int attempt);
