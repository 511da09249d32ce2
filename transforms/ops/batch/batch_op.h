// A batch transform sees a few neighbouring rows of the global batch together. It is a key of the pipeline.
// To add one, write its file in this folder and give it a row in batch_op.c.
#pragma once

#include "transforms/ops/chain.h"

// What a batch transform knows of one of the pipeline's fields.
typedef struct {
    const char *name;
    Chain *chain;
    bool is_output;

    // These are known once the fields are checked.
    DType dtype;
    Shape shape; // of a row, after the sample transforms
    bool is_mask;
    const char *image; // that it must stay aligned with, or NULL
    uint64_t masks;    // a bit for each field that must stay aligned with this one
} BatchField;

// Rows whose sample transforms are done, and which are all valid.
typedef struct {
    const BatchField *fields;
    uint8_t *const *first_rows; // for each field; the other rows follow
    Random random;
    Observer *observer; // usually NULL; it is told only the draws
} RowGroup;

typedef struct {
    const char *name;
    const Arg *args;
    size_t params_size;
    int group_rows;

    // Before the fields are checked. It may add tensor transforms to them. Returns the number of the field
    // that `finish` gets, or -1 after adding a problem.
    int (*prepare)(void *params, BatchField *fields, int count, ConfigLocation place, Problems *problems);
    // After they are.
    bool (*check)(const void *params, const BatchField *fields, int count, Error *error);
    // Changes the group's samples. Returns a number for `finish`, or NaN if that has nothing to do.
    float (*apply)(const void *params, RowGroup *group);
    // Changes the group's rows of one field after its tensor transforms, which must leave [rows, elements].
    void (*finish)(const void *params, uint8_t *first_row, float note);
} BatchOp;

// Ends with NULL.
extern const BatchOp *const batch_ops[];
