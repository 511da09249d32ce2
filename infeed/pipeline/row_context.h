// What the evaluator is given for one row, and where it puts its results.
#pragma once

#include "infeed/pipeline/inspection.h"
#include "infeed/python/python.h"

// Gives an observer for one view of a field, each time that is evaluated, or NULL.
typedef struct RowObserver {
    Observer *(*begin)(struct RowObserver *observer, const Field *field, int view);
} RowObserver;

typedef struct {
    const Fields *fields;
    const Inspections *inspections;
    const Source *source;
    const Record *record; // unpacked, unless the decoded cache holds all that the fields need of it
    SampleKey sample_key;
    Scratch *scratch;
    bool decodes_whole_images; // to find damage that a crop would miss
    RowObserver *observer;     // usually NULL

    // For each field that is sent: where its `field_row_bytes` go. Where this is NULL they go to scratch, and
    // it is set once they are written.
    uint8_t *out[MAX_FIELDS];
    DecodeWork decoding;            // is added to
    PythonTime python_time;         // is added to
    const atomic_bool *is_unwanted; // optional: ends a long call of a function once it is true
} Row;
