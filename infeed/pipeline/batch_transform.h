// A pipeline's batch transform, such as `mix`, tied to its fields.
#pragma once

#include "infeed/pipeline/field.h"
#include "transforms/ops/batch/batch_op.h"

typedef struct {
    const BatchOp *op; // NULL if the pipeline has none
    void *params;
    ConfigLocation place;
    BatchField *fields;
    int finished_field; // the one that `finish` gets
} BatchTransform;

// Looks among the pipeline's keys. Before the fields' types are learnt, since it may add transforms to them.
void batch_transform_parse(BatchTransform *transform, const Value *pipeline, Fields *fields,
                           Problems *problems);

// Once the masks are paired with their images.
void batch_transform_check(BatchTransform *transform, const Fields *fields, int64_t batch_size,
                           Problems *problems);

// Whether `rows` make whole groups. `owner` says whose they are.
bool batch_transform_divides(const BatchTransform *transform, int64_t rows, const char *owner, Error *error);

uint64_t batch_transform_hash(const BatchTransform *transform, uint64_t hash);
