// The face of this folder: open a stream, ask for steps, get the next batch, release it.
// Every function may be called from any thread.
#pragma once

#include "infeed/engine/plan.h"
#include "infeed/engine/pool.h"
#include "infeed/engine/stats.h"

// With `slot_count` 0, for the number that a stream takes when memory is plentiful.
Footprint stream_footprint(const Plan *plan, int threads, int slot_count);

// Reserves the stream's memory, or fails with the figures.
Stream *stream_open(Pool *pool, const Pipeline *pipeline, const StreamOptions *options, Error *error);

// Returns at once. The memory goes when the workers have left and pinned batches are released.
void stream_close(Stream *stream);

const Plan *stream_plan(const Stream *stream);
const Footprint *stream_memory(const Stream *stream);
// The memfd that holds the slots, with `shared_memory`.
int stream_descriptor(const Stream *stream);
Stats stream_stats(Stream *stream);

extern const char *const slot_state_names[SLOT_STATE_COUNT];

// Adds to the counts.
void stream_count_slots(Stream *stream, int64_t counts[SLOT_STATE_COUNT]);

// Forgets the steps that were asked for and have not begun.
void stream_cancel_asked(Stream *stream);

// Steps are produced as slots come free, and answered in the order they were asked for.
bool stream_ask(Stream *stream, uint64_t step, Error *error);

typedef enum {
    NEXT_READY,
    NEXT_WORKING,
    NEXT_IDLE,   // no step is being made: none is asked for, or every slot is held
    NEXT_FAILED, // the batches before the failure have all been given out
} NextStatus;

// With `wait`, never returns NEXT_WORKING. The batch is the caller's until its slot is released.
NextStatus stream_next(Stream *stream, bool wait, const Batch **batch, Error *error);

// False if the caller does not hold that slot.
bool stream_release(Stream *stream, uint64_t slot);

// Keeps the slots' memory, and `stream_release`, usable after `stream_close`.
void stream_pin(Stream *stream);
void stream_unpin(Stream *stream);
