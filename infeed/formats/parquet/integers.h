// Parquet's two encodings of integers, read one at a time, so that a count in a file allocates nothing.
#pragma once

#include "base/common.h"

// Runs of one value, and runs of packed bits. Levels, dictionary indices and booleans come so.
typedef struct {
    Bytes unread;
    int bits; // at most 32
    Bytes run;
    bool is_packed;
    uint64_t count, done; // of the run
} Runs;

bool runs_next(Runs *runs, uint64_t *value);

// DELTA_BINARY_PACKED.
typedef struct {
    Bytes unread;
    uint64_t per_miniblock, miniblock_count, left; // values
    uint64_t value, least_delta;
    bool has_started;
    Bytes widths; // of the block's miniblocks that are still to come
    Bytes miniblock;
    int bits;
    uint64_t done; // of the miniblock
} Deltas;

bool deltas_open(Deltas *deltas, Bytes bytes);
bool deltas_next(Deltas *deltas, uint64_t *value);

// What comes after all the values. It must have just been opened.
bool deltas_find_end(Deltas deltas, Bytes *rest);

// Takes from the front, if there is that much.
static inline bool bytes_take(Bytes *unread, uint64_t size, Bytes *taken) {
    if (size > unread->size)
        return false;
    *taken = (Bytes){unread->data, size};
    *unread = (Bytes){unread->data + size, unread->size - size};
    return true;
}
