// Where each row of a column lies. A column is read once, from front to back, through a CellWriter. That
// either notes where the values lie in the file, or copies them into the cache folder.
#pragma once

#include "base/buffer.h"
#include "infeed/dataset/dataset.h"

// One leaf of a file's schema.
typedef struct {
    const char *name;    // with dots between those of structs
    DType dtype;         // DTYPE_BYTES for text too
    int list_depth;      // 0, 1 or 2
    bool is_unsigned;    // in the file
    const char *refusal; // why it cannot be read, or NULL
} Column;

typedef enum {
    CELL_NULL,
    CELL_INLINE, // the value is in `offset`
    CELL_PLAIN,
    CELL_SNAPPY,
    // These make a bad sample.
    CELL_NULL_IN_LIST,
    CELL_RAGGED,
    CELL_TOO_LARGE,
} CellKind;

// An index holds two words for each row. Indexes are kept, so this layout never changes.
typedef struct {
    uint64_t offset : 48;
    uint64_t skip : 16; // Snappy: the unpacked bytes before the value
    uint64_t size : 31;
    uint64_t kind : 3;
    uint64_t span : 30; // Snappy: the stored bytes. A list: its length.
} Cell;

enum { CELL_WORDS = 2, CELL_MAX_SPAN = (1 << 30) - 1 };

// Where a value lies in its file. Its kind is CELL_NULL if it cannot be read there.
static inline Cell cell_plain(int64_t offset) {
    return (Cell){.offset = offset, .kind = CELL_PLAIN};
}

typedef struct {
    const Column *column;
    FileIndex *index; // either this
    AtomicFile *copy; // or this
    int64_t memory_limit;
    uint64_t row_count;
    uint64_t digest; // of the values, with `index`

    // The row that is being made.
    Cell cell;
    bool is_in_list;
    Buffer bytes;
    int64_t inner_length, first_inner_length;
} CellWriter;

// Whether it is worth giving `cells_add` the value itself, and not only its size and place.
bool cells_need_value(const CellWriter *writer, size_t size);

// These fail without an error's kind if the column has to be copied.

// A row starts as null, or as an empty list if `is_list`.
bool cells_begin_row(CellWriter *writer, bool is_list, Error *error);
// In a list of lists.
void cells_begin_inner_list(CellWriter *writer);
// A number is little-endian, of any width.
bool cells_add(CellWriter *writer, Bytes value, Cell place, Error *error);
void cells_add_null_to_list(CellWriter *writer);
// Also frees the writer, so it is needed after a failure too, with `ok` false.
bool cells_finish(CellWriter *writer, bool ok, Error *error);

// Indexes a copy, and gives the scanner the digest of its values.
bool cells_scan_copy(Scanner *scanner, FileIndex *index, Error *error);

bool cells_accept_index(const FileIndex *index);
Cell cells_at(const FileIndex *index, int64_t row);

// The bytes of the file that it needs. The size is 0 if there are none.
Read cell_read(Cell cell, const FileIndex *index);

// 0 unless it is a list of lists of numbers, and not empty.
int64_t cell_inner_length(Cell cell, const Column *column);

// Of a cell that is not null. `stored` is what `cell_read` named. An empty list of lists gets the usual inner
// length, so that it shows the column's shape too.
bool cell_to_sample(Cell cell, const Column *column, int64_t usual_inner_length, uint8_t *stored,
                    Sample *sample, Scratch *scratch, Error *error);
