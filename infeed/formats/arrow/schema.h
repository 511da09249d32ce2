// An Arrow schema's columns, and the arrays that each is made of. The numbers in this folder are those of the
// format's Schema.fbs and Message.fbs.
#pragma once

#include "infeed/formats/arrow/flatbuffer.h"
#include "infeed/formats/columns/columns.h"

enum { ARROW_MAX_NESTING = 32 };

typedef enum {
    ARRAY_STRUCT,
    ARRAY_LIST,       // with offsets of `width` bytes
    ARRAY_FIXED_LIST, // of `width` entries
    ARRAY_BITS,
    ARRAY_FIXED,  // values of `width` bytes
    ARRAY_BINARY, // with offsets of `width` bytes
    ARRAY_VIEWS,
} ArrayKind;

typedef struct ArrowArray {
    const struct ArrowArray *parent;
    ArrayKind kind;
    int64_t width;
    // Its place in a batch. Each array of views before it adds a number of buffers that the batch gives.
    int64_t node, first_buffer, views_before;
} ArrowArray;

// `leaves` gets the innermost array of each column.
bool arrow_schema_parse(Flat table, Schema *schema, const ArrowArray *const **leaves, Arena *arena,
                        Error *error);
