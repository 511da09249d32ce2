// The types that the pool, its streams and the scheduler share.
#pragma once

#include "base/text.h"
#include "infeed/engine/plan.h"
#include "infeed/store/reader.h"

typedef struct Pool Pool;

typedef struct {
    int threads;
    IoMethod io;
    int64_t memory_limit;
    bool pin_threads;
} PoolOptions;

// Reads that storage has not answered for half a second or more.
typedef struct {
    int64_t reads, bytes, longest_ns;
    Text path; // of the longest
} Stall;

typedef struct Stream Stream;

enum {
    STREAM_MIN_CHOSEN_SLOTS = 2,
    STREAM_MAX_SLOTS = 64,
    STREAM_MAX_UNANSWERED = 1024,
    BATCH_MAX_WARNINGS = 4
};

typedef struct {
    PlanRequest request;
    int slot_count; // 0 to let the stream choose
    bool shared_memory;
    // Optional. Says that a batch may be ready. Runs on a worker under a lock, and never after
    // `stream_close`.
    void (*notify)(void *context);
    void *context;
} StreamOptions;

// What a stream takes from the budget.
typedef struct {
    int slot_count, staging_count;
    int64_t slot_stride, total;
} Footprint;

typedef enum { SLOT_FREE, SLOT_FILLING, SLOT_READY, SLOT_HELD, SLOT_STATE_COUNT } SlotState;

typedef struct {
    uint64_t step;
    int slot;
    const uint8_t *data;
    Error warnings[BATCH_MAX_WARNINGS];
    int warning_count;
} Batch;
