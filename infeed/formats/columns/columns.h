// What Parquet and Arrow share: a dataset whose features are columns. Opening it reads only each file's
// schema. A column is indexed when a pipeline first uses it, and its index is kept like that of any record
// format.
#pragma once

#include "infeed/formats/columns/cells.h"

typedef struct {
    Column *at;
    size_t count;
    uint64_t row_count;
    Bytes features;      // the JSON that Hugging Face's `datasets` adds, or nothing
    const void *details; // the format's
} Schema;

// Of the keys and values that a file may carry.
void schema_note_metadata(Schema *schema, Bytes key, Bytes value);

// The type that holds integers of that many bytes.
DType column_integer_type(int width, bool is_unsigned);

#define COLUMN_TOO_DEEP "it lies in more than two levels of lists"

// One of the two formats. Damage is an ERROR_BAD_SAMPLE, and what is not supported an ERROR_INVALID.
typedef struct {
    const char *extension;
    // The schema lives in the arena. Adds what identifies the file's content to the scanner's digest.
    bool (*read_schema)(Scanner *scanner, Schema *schema, Arena *arena, Error *error);
    // Gives the writer every row of the column of that number.
    bool (*read_column)(Scanner *scanner, const Schema *schema, size_t number, CellWriter *writer,
                        Error *error);
} ColumnFormat;

typedef struct {
    const Value *path;
    const char *split;
} ColumnsParams;

extern const Arg columns_args[];

bool columns_open(Dataset *dataset, const ColumnFormat *format, Error *error);

// The rest of such a Format.
bool columns_use(Dataset *dataset, Paths wanted, Error *error);
uint64_t columns_digest(const Dataset *dataset, const char *name);
void columns_close(Dataset *dataset);
bool columns_scan(Scanner *scanner, FileIndex *index, Error *error);
bool columns_accept_index(const FileIndex *index);
void columns_locate(const Dataset *dataset, Record *record);
bool columns_feature(const Dataset *dataset, const Record *record, const char *name, Sample *sample,
                     Scratch *scratch, Error *error);
bool columns_feature_name(const Dataset *dataset, const Record *record, int index, Text *name);

#define COLUMNS_FORMAT                                                                                   \
    .args = columns_args, .params_size = sizeof(ColumnsParams), .has_columns = true, .use = columns_use, \
    .digest_column = columns_digest, .close = columns_close, .scan = columns_scan,                       \
    .accepts_index = columns_accept_index, .locate = columns_locate, .feature = columns_feature,         \
    .feature_name = columns_feature_name

// Both formats say so of a file that a clone without Git LFS left.
bool columns_fail_unrecognised(Bytes head, const char *format, Error *error);
