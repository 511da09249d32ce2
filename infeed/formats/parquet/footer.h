// A Parquet file's footer: its schema, and where each column's chunks lie. The numbers in this folder are
// those of the format's parquet.thrift.
#pragma once

#include "infeed/formats/columns/columns.h"
#include "infeed/formats/parquet/thrift.h"

typedef enum {
    PARQUET_BOOLEAN,
    PARQUET_INT32,
    PARQUET_INT64,
    PARQUET_INT96,
    PARQUET_FLOAT,
    PARQUET_DOUBLE,
    PARQUET_BYTE_ARRAY,
    PARQUET_FIXED_LENGTH,
} ParquetType;

// How a column's values and levels are to be read.
typedef struct {
    ParquetType type;
    int64_t width;      // of a value; 0 for a byte array
    int max_definition; // the level of a value that is there
    int list_depth;
    int list_definitions[2]; // the level at which each list has an entry
} Leaf;

typedef struct {
    Schema schema;
    Leaf *leaves;  // for each of its columns
    Thrift groups; // at the first row group
    size_t group_count;
} Footer;

bool footer_recognises(Bytes head);

// It lives in the arena.
bool footer_read(Scanner *scanner, Footer *footer, Arena *arena, Error *error);

typedef struct {
    int64_t offset, size, unpacked_size;
    int64_t value_count, row_count;
    int64_t codec;
} Chunk;

// Takes the next row group, and gives that column's part of it.
bool footer_next_chunk(Footer *footer, size_t column, int64_t file_size, Chunk *chunk, Error *error);
