// Reads a CSV, TSV or JSON Lines file, or a list without a header. Its content tells which it is.
#pragma once

#include "infeed/formats/table/rows.h"

// Messages name the file. Needs `table_destroy` also after a failure.
bool table_read(Table *table, const char *path, const TableOptions *options, Error *error);
