// The one evaluator of a row: from a sample's record to its fields, as their sample transforms leave them.
// Every command that makes or checks samples calls it.
#pragma once

#include "infeed/pipeline/row_context.h"

// The result depends on nothing but the fields, the record's features and the key.
bool row_evaluate(Row *row, Error *error);

// While a pipeline loads: evaluates the field only up to the trial's step.
bool row_try_step(Row *row, const Field *field, StepTrial *trial, Sample *result, Error *error);

// While a pipeline loads: gives what its `map` returns for each field that is sent, unchecked.
bool row_try_map(Row *row, Sample *results, Error *error);

// After a failure: whether the budget had too little at that moment.
static inline bool row_ran_short(const Scratch *scratch, const Error *error) {
    return error->kind == ERROR_MEMORY && scratch->lacked_bytes > 0;
}

// Reads the record of the key's sample, blocking, and evaluates it. Waits for memory where it runs short, and
// first of all for `needed_bytes` unless that is 0. `record` lives in the row's scratch.
bool row_read_and_evaluate(Row *row, Record *record, int64_t needed_bytes, Error *error);

// The same, for a command that looks at samples. A failure names the sample.
bool row_check(Row *row, Error *error);
