// The rows of a table that its key `where` chooses.
#pragma once

#include "infeed/dataset/range.h"
#include "infeed/formats/table/rows.h"

// `where` maps each column to a value or a list of them. A row is chosen if it has one in every column.
bool where_select(const Table *table, const Value *where, Selection *selection, Arena *arena, Error *error);

// The different cells of a column, as they first occur, and at most `limit` of them. An absent cell is "".
Paths where_list_values(const Table *table, int column, size_t limit, Arena *arena);
