// Turns one column of a record batch into rows.
#pragma once

#include "infeed/formats/arrow/schema.h"

typedef struct {
    Flat table;
    int64_t offset, size; // of its body, in the file
    int64_t row_count;
} RecordBatch;

bool record_batch_read(const RecordBatch *batch, const ArrowArray *leaf, Scanner *scanner, CellWriter *writer,
                       Error *error);
