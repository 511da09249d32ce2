// The fields of one row while they are made. Only the files behind row.h use this.
#pragma once

#include "infeed/pipeline/row_context.h"

// A sample, and the moves that have been made on it.
typedef struct {
    Sample sample;
    Trace trace;
    Observer *observer; // of a finished view, for the step that `map` adds
} Traced;

// What is known of one field in this row. Each part is made when it is first needed, and only once.
typedef struct {
    Sample *stored; // its image, decoded whole for all who share it
    Traced *start;  // its feature, decoded
    Traced *views;  // after its sample transforms; just one if it has no views
} Progress;

typedef struct {
    Row *row;
    Progress fields[MAX_FIELDS];
    int64_t frame_counts[MAX_FIELDS]; // that sample_frames chooses from; see frame_alignment.h
} Evaluation;

// One view of one field on its way through the transforms.
typedef struct {
    SampleContext context;
    Evaluation *evaluation;
    const Field *field;
    int view;
} Run;

static inline Progress *progress_of(Evaluation *evaluation, const Field *field) {
    return &evaluation->fields[field - evaluation->row->fields->at];
}

void evaluation_begin(Evaluation *evaluation, Row *row);

// Runs the field's sample transforms, and those of the fields that it needs. NULL after a failure. A field
// without views gives the same for any `view`.
const Traced *evaluate_field(Evaluation *evaluation, const Field *field, int view, Error *error);

// For a mask that repeats its image's steps: whether the two start at one size.
bool evaluation_check_mask(Evaluation *evaluation, const Field *mask, Error *error);

bool evaluation_try_step(Evaluation *evaluation, const Field *field, StepTrial *trial, Sample *result,
                         Error *error);

// Gives what the pipeline's `map` returns for each field that is sent, unchecked.
bool evaluation_call_map(Evaluation *evaluation, Sample *results, Error *error);

// Replaces the fields that are sent by what the pipeline's `map` returns.
bool evaluation_apply_map(Evaluation *evaluation, Error *error);

Run run_begin(Evaluation *evaluation, const Field *field, int view, Trace *trace);

static inline bool run_end(const Run *run, bool ok) {
    decode_work_add(&run->evaluation->row->decoding, &run->context.decoding);
    return ok;
}

bool row_call_python(Row *row, PythonCall *python, SampleContext *context, Error *error);
