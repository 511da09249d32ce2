// The work of making a batch: a task for each row, and then for each piece of the layout passes.
// Tasks write to separate bytes, so they need no lock.
#pragma once

#include "infeed/engine/plan.h"
#include "infeed/engine/stats.h"

// Rows that a batch transform sees together.
typedef struct {
    atomic_int finished; // the row that finishes last applies the transform, and clears this
    float note;          // what that returned
} Group;

typedef struct {
    const Plan *plan;
    uint64_t step;
    uint8_t *out, *staging;
    bool *valid; // the daemon's own copy, since a client may write to `out`
    Group *groups;
} BatchTarget;

typedef struct {
    int64_t row;
    bool is_padding, is_cached;
    SampleKey sample_key;
    Record record;
    Scratch record_memory;
    const atomic_bool *is_unwanted; // true once the stream has closed
} RowTask;

// What a task leaves. Starts zeroed.
typedef struct {
    Error error; // ends the stream, if it has a kind
    Error warning;
    Stats stats;
} Outcome;

// Starts the row's reads. The task and the outcome must stay until `batch_finish_row`.
void batch_start_row(const BatchTarget *target, RowTask *task, Reader *reader, Outcome *outcome);

// Once the record is no longer pending.
void batch_finish_row(const BatchTarget *target, RowTask *task, Scratch *scratch, Outcome *outcome);

// Once every row is finished.
void batch_lay_out(const BatchTarget *target, int64_t piece, Scratch *scratch, Outcome *outcome);
