// A table in memory: its columns, and the cells of each row as text.
#pragma once

#include "base/args.h"
#include "base/buffer.h"
#include "infeed/store/files.h"
#include "transforms/tensor.h"

enum { TABLE_MAX_COLUMNS = 8191 };

// What a cell looks like.
typedef enum {
    LOOKS_ABSENT, // empty, or a word such as NA
    LOOKS_BOOL,
    LOOKS_INT,
    LOOKS_FLOAT,
    LOOKS_COMMA_FLOAT, // 1,5
    LOOKS_AMBIGUOUS,   // 1,500
    LOOKS_ID,          // digits that a number would not keep: leading zeros, or too many
    LOOKS_TEXT,
    LOOKS_COUNT,
} CellLooks;

typedef struct {
    const char *name; // "" if the header gives none; nested JSON has dots
    DType dtype;      // bool, int64, float32, or DTYPE_BYTES for text
    int list_depth;   // 0, 1 or 2
    bool has_decimal_comma;
    uint64_t looks[LOOKS_COUNT]; // how many cells look so
} TableColumn;

// Where a cell stands in its column's value. Only JSON has lists.
typedef enum {
    PLACE_ALONE,
    PLACE_IN_LIST,
    PLACE_FIRST_INNER, // it starts a list in a list
    PLACE_NEXT_INNER,
    PLACE_GAP,      // a list lacks an entry
    PLACE_TOO_DEEP, // in more than two lists
} CellPlace;

typedef struct {
    const char *text; // NULL before the first
    size_t size;
    CellPlace place;
} TableCell;

typedef struct {
    TableColumn *columns;
    size_t column_count;
    uint64_t row_count;
    bool may_have_decimal_commas;

    Arena arena;
    int64_t memory_limit;
    Buffer cells, row_ends, lines;
} Table;

// How a file is read. All but `memory_limit` may be zero.
typedef struct {
    int64_t memory_limit;
    uint64_t max_rows; // for a look at the first rows; the columns' types then go by those
    Texts columns;     // the names for a table that has no header
    char separator;    // ' ' stands for any run of spaces and tabs
    bool ignores_quotes;
    Paths in_paths; // columns that are parts of paths, which helps to find the header
} TableOptions;

// For any thread. The number of the column of that name, or else of the one that has it in another letter
// case. -1 if there is none, and TABLE_SEVERAL if there is no telling which.
int table_find_column(const Table *table, const char *name);
enum { TABLE_SEVERAL = -2 };

// The same for a column that must be there and hold no lists. `use` says in a message what it is wanted for.
bool table_find_plain_column(const Table *table, const char *name, const char *use, int *column, Arena *arena,
                             Error *error);

// Goes on to the row's next cell of that column. `cell` starts zeroed.
bool table_next_cell(const Table *table, uint64_t row, int column, TableCell *cell);

// Where the row starts in its file, from 1.
int64_t table_line(const Table *table, uint64_t row);

// Of the columns' names and types and all cells, however the file spelt them.
uint64_t table_digest(const Table *table);

// Accepts a zeroed table.
void table_destroy(Table *table);

// The rest is for the readers.

CellLooks cell_looks(const char *text);
bool table_add_column(Table *table, const char *name, Error *error);
bool table_add_cell(Table *table, size_t column, CellPlace place, Bytes text, CellLooks looks, Error *error);
bool table_end_row(Table *table, int64_t line, Error *error);
void table_choose_types(Table *table);
