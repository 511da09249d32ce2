// The files that a table's rows name. Their paths are made from the cells when they are needed, since a list
// of them would take several times the table's memory.
#pragma once

#include <limits.h>

#include "infeed/formats/table/rows.h"

typedef struct {
    const char *text;   // what comes before the column
    const char *column; // NULL in the last piece
    int number;         // of that column
} PathPiece;

// One entry of `files`.
typedef struct {
    const char *feature, *written;
    PathPiece *pieces;
    size_t piece_count;

    // `row_files_list` works these out.
    struct FileVersion {
        int64_t size, modified_ns;
    } * listed;
    uint64_t missing_count;
} RowFile;

typedef struct {
    const Table *table;
    const char *folder; // the table's, with its slash
    RowFile *at;
    size_t count;

    // `row_files_list` works these out.
    uint64_t listed_rows;
    uint64_t sizes_hash, inodes_hash;
    int64_t bytes;
} RowFiles;

// `pattern` has columns' names in braces.
bool row_files_add(RowFiles *files, const char *feature, const char *pattern, Arena *arena, Error *error);

// Once the table is read. Looks for the files of the first rows, up to a limit that keeps the start short.
bool row_files_list(RowFiles *files, Arena *arena, Error *error);

// For any thread. False if a cell that it needs is empty, or the path is too long.
bool row_files_path(const RowFiles *files, const RowFile *file, uint64_t row, char path[PATH_MAX]);
