// The two kinds of file that `table_read` chooses between.
#pragma once

#include "infeed/formats/table/line_reader.h"
#include "infeed/formats/table/rows.h"

bool delimited_read(Table *table, LineReader *lines, const TableOptions *options, Error *error);
bool json_lines_read(Table *table, LineReader *lines, const TableOptions *options, Error *error);
