// The work of making a batch: a task for each row, and then for each piece of the layout passes.
// Tasks write to separate bytes, so they need no lock.
#pragma once

#include "infeed/plan.h"
#include "infeed/stats.h"

// Two rows that are mixed.
typedef struct {
    atomic_bool has_one; // the row that finishes second does the mixing, and clears this
    float own_share;
} Pair;

typedef struct {
    const Plan *plan;
    uint64_t step;
    uint8_t *out, *staging;
    bool *valid; // the daemon's own copy, since a client may write to `out`
    Pair *pairs;
} BatchTarget;

typedef struct {
    int64_t row;
    bool is_padding, is_cached;
    Occasion occasion;
    Record record;
    Scratch record_memory;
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

// Fails if the inspection's transform cannot take the sample.
bool batch_inspect(const Inspection *inspection, Sample *sample, SampleContext *context, Error *error);
