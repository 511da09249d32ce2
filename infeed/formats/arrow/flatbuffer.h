// FlatBuffers, read in place. What lies outside the buffer reads as absent and sets `is_damaged`, so a caller
// checks that once.
#pragma once

#include "base/common.h"

typedef struct {
    Bytes bytes;
    bool is_damaged;
} FlatBuffer;

// A table or a vector.
typedef struct {
    FlatBuffer *buffer;
    int64_t at;    // 0 if it is absent
    int64_t count; // of a vector
} Flat;

Flat flat_root(FlatBuffer *buffer);

// Fields are numbered from 0, in the order of their declaration.
int64_t flat_int(Flat table, int field, int width, int64_t absent);
Flat flat_table(Flat table, int field);
Flat flat_vector(Flat table, int field, int element_size);
Bytes flat_string(Flat table, int field);

Flat flat_table_at(Flat vector, int64_t index);

// The 64-bit number `part` of an element that is made of `parts`.
int64_t flat_long_at(Flat vector, int64_t index, int part, int parts);
