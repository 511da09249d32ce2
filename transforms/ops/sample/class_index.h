// The classes of a `class_index` step. It reads no files, so the pipeline adds them when it loads.
#pragma once

#include "transforms/ops/op.h"

typedef struct {
    const Value *classes; // as given; NULL for the dataset's sorted distinct values
    const char *separator;

    const char **names; // by number
    size_t count;

    Arena arena;
    uint32_t *slots; // a hash table of numbers plus 1
    size_t slot_count;
} ClassIndex;

extern const Op op_class_index;

// The number of that name, or -1.
int64_t class_index_find(const ClassIndex *index, Bytes name);

// The name must be new.
bool class_index_add(ClassIndex *index, Bytes name, Error *error);

// Adds the sample's new names. Fails with ERROR_BAD_SAMPLE where the step would.
bool class_index_collect(ClassIndex *index, Sample *sample, SampleContext *context, Error *error);

// By value if all are whole numbers, and otherwise bytewise.
void class_index_sort(ClassIndex *index);
