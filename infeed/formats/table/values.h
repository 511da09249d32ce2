// A row's cells of one column, as a feature.
#pragma once

#include "infeed/formats/table/rows.h"
#include "transforms/sample/sample.h"

// `as_text` gives a lone number as it was written. A missing value is a failure that leaves `error` alone.
bool table_value(const Table *table, uint64_t row, int column, bool as_text, Sample *sample, Scratch *scratch,
                 Error *error);

// Whether the row has no value in that column.
bool table_lacks(const Table *table, uint64_t row, int column);
