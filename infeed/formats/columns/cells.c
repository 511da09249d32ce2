// A copy holds, for each row, the second word of its cell and then its bytes. In a list of texts, each has
// its length in front, as 32 bits.
#include "infeed/formats/columns/cells.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "infeed/dataset/index.h"
#include "infeed/formats/columns/snappy_blocks.h"

static_assert(sizeof(Cell) == CELL_WORDS * sizeof(uint64_t), "a cell is two words");

enum { WORD = sizeof(uint64_t) };
// Labels and captions are smaller, and indexing an Arrow file need not read its images.
enum { LARGEST_DIGESTED = 1024, DIGESTED_OF_LIST = 256 * 1024 };
static_assert((int)DIGESTED_OF_LIST <= SCANNER_WINDOW, "it is read at once");

static size_t digested_size(uint64_t list_length, size_t size) {
    return list_length ? (size_t)min64((int64_t)size, DIGESTED_OF_LIST) : size <= LARGEST_DIGESTED ? size : 0;
}

// A copy gives the same digest as the file itself, so saved states outlast a change in what is copied.
static uint64_t digest_value(uint64_t digest, uint64_t row, uint64_t list_length, Bytes value) {
    digest = mix64(mix64(mix64(digest + row) + list_length) + value.size);
    return XXH64(value.data, digested_size(list_length, value.size), digest);
}

static bool add_cell(FileIndex *index, Cell cell, Error *error) {
    uint64_t words[CELL_WORDS];
    memcpy(words, &cell, sizeof cell);
    index->sample_count++;
    return index_add_word(index, words[0], error) && index_add_word(index, words[1], error);
}

static void end_inner_list(CellWriter *writer) {
    if (writer->cell.span == 1)
        writer->first_inner_length = writer->inner_length;
    else if (writer->inner_length != writer->first_inner_length && writer->cell.kind == CELL_PLAIN)
        writer->cell.kind = CELL_RAGGED;
}

static bool has_inner_lists(const Column *column) {
    return column->list_depth == 2 && column->dtype != DTYPE_BYTES;
}

static bool end_row(CellWriter *writer, Error *error) {
    if (writer->row_count == 0)
        return true;
    if (!writer->copy)
        return add_cell(writer->index, writer->cell, error);
    if (has_inner_lists(writer->column) && writer->cell.span > 0)
        end_inner_list(writer);
    writer->cell.size = writer->cell.kind == CELL_PLAIN ? writer->bytes.size : 0;
    return atomic_file_write(writer->copy, (uint8_t *)&writer->cell + WORD, WORD, error) &&
           (writer->cell.size == 0 ||
            atomic_file_write(writer->copy, writer->bytes.data, writer->bytes.size, error));
}

static bool want_copy(Error *error) {
    return FAIL(error, ERROR_NONE, "the column must be copied");
}

bool cells_begin_row(CellWriter *writer, bool is_list, Error *error) {
    if (!end_row(writer, error))
        return false;
    if (++writer->row_count > (uint64_t)writer->memory_limit / sizeof(Cell))
        return FAIL_SAMPLE(error, "it has so many rows that their index would pass memory_limit");
    writer->cell = (Cell){.kind = is_list ? CELL_PLAIN : CELL_NULL};
    writer->bytes.size = 0;
    writer->is_in_list = is_list;
    return writer->copy || writer->column->list_depth == 0 || want_copy(error);
}

static void count_entry(CellWriter *writer) {
    if (writer->cell.span == CELL_MAX_SPAN)
        writer->cell.kind = CELL_TOO_LARGE;
    else
        writer->cell.span++;
}

void cells_begin_inner_list(CellWriter *writer) {
    if (!has_inner_lists(writer->column))
        return;
    if (writer->cell.span > 0)
        end_inner_list(writer);
    count_entry(writer);
    writer->inner_length = 0;
}

void cells_add_null_to_list(CellWriter *writer) {
    writer->cell.kind = CELL_NULL_IN_LIST;
}

static bool append(CellWriter *writer, const void *bytes, size_t size, Error *error) {
    if (writer->bytes.size + size > (size_t)min64(writer->memory_limit, INT32_MAX))
        return FAIL_SAMPLE(error, "row %" PRIu64 " takes more than memory_limit or 2 GiB",
                           writer->row_count - 1);
    return buffer_append(&writer->bytes, bytes, size, error);
}

bool cells_need_value(const CellWriter *writer, size_t size) {
    return writer->copy || size <= LARGEST_DIGESTED;
}

bool cells_add(CellWriter *writer, Bytes value, Cell place, Error *error) {
    const Column *column = writer->column;
    if (column->list_depth == 0)
        writer->cell.kind = writer->copy ? CELL_PLAIN : CELL_INLINE;
    uint64_t word = 0;
    if (value.size > 0 && value.size <= WORD)
        memcpy(&word, value.data, value.size);
    if (column->dtype != DTYPE_BYTES) {
        // Narrow integers are stored wider, and unsigned ones are given wider.
        value = (Bytes){(const uint8_t *)&word, dtype_size(column->dtype)};
        if (column->is_unsigned && word > INT64_MAX)
            writer->cell.kind = CELL_TOO_LARGE;
    }
    if (!writer->copy) {
        if (value.size > WORD && (place.kind == CELL_NULL || value.size > INT32_MAX))
            return want_copy(error);
        if (value.size > WORD)
            writer->cell = place;
        else
            memcpy(&writer->cell, &word, WORD);
        writer->cell.size = value.size;
        writer->digest = digest_value(writer->digest, writer->row_count, 0, value);
        return true;
    }
    writer->inner_length++;
    if (column->list_depth > 0 && !has_inner_lists(column))
        count_entry(writer);
    uint32_t length = (uint32_t)value.size;
    return (column->list_depth == 0 || column->dtype != DTYPE_BYTES ||
            append(writer, &length, sizeof length, error)) &&
           append(writer, value.data, value.size, error);
}

bool cells_finish(CellWriter *writer, bool ok, Error *error) {
    ok = ok && end_row(writer, error);
    free(writer->bytes.data);
    return ok;
}

bool cells_scan_copy(Scanner *scanner, FileIndex *index, Error *error) {
    for (int64_t offset = 0; offset + WORD <= scanner->file->size;) {
        const uint8_t *word = scanner_at(scanner, offset, WORD, error);
        if (!word)
            return false;
        Cell cell = {.offset = offset + WORD};
        memcpy((uint8_t *)&cell + WORD, word, WORD);
        if (!add_cell(index, cell, error))
            return false;
        offset += WORD + cell.size;
        if (cell.kind == CELL_NULL || offset > scanner->file->size)
            continue;
        const uint8_t *value =
            scanner_at(scanner, cell.offset, (int64_t)digested_size(cell.span, cell.size), error);
        if (!value)
            return false;
        scanner->digest =
            digest_value(scanner->digest, index->sample_count, cell.span, (Bytes){value, cell.size});
    }
    return cells_accept_index(index) ||
           FAIL(error, ERROR_IO, "%s is damaged; delete it", scanner->file->path);
}

Cell cells_at(const FileIndex *index, int64_t row) {
    Cell cell;
    memcpy(&cell, index->words + row * CELL_WORDS, sizeof cell);
    return cell;
}

Read cell_read(Cell cell, const FileIndex *index) {
    int64_t size = cell.kind == CELL_PLAIN ? cell.size : cell.kind == CELL_SNAPPY ? cell.span : 0;
    return (Read){.file = index->content, .offset = size ? cell.offset : 0, .size = size};
}

bool cells_accept_index(const FileIndex *index) {
    if (index->word_count % CELL_WORDS != 0 || index->word_count / CELL_WORDS != index->sample_count)
        return false;
    for (uint64_t row = 0; row < index->sample_count; row++) {
        Cell cell = cells_at(index, (int64_t)row);
        Read read = cell_read(cell, index);
        if (read.offset + read.size > index->content->size || cell.kind > CELL_TOO_LARGE ||
            (cell.kind == CELL_INLINE && cell.size > WORD) ||
            (cell.kind == CELL_SNAPPY && cell.span < SNAPPY_HEADROOM))
            return false;
    }
    return true;
}

static bool fail_mismatch(Error *error) {
    return FAIL(error, ERROR_IO, "the kept index does not fit the file; delete it");
}

static bool list_texts(Bytes bytes, int64_t count, Sample *sample, Scratch *scratch, Error *error) {
    if (count > (int64_t)(bytes.size / sizeof(uint32_t)))
        return fail_mismatch(error);
    Bytes *items = scratch_alloc(scratch, count * (int64_t)sizeof *items, error);
    for (int64_t i = 0; items && i < count; i++) {
        if (bytes.size < sizeof(uint32_t) || load_le32(bytes.data) > bytes.size - sizeof(uint32_t))
            return fail_mismatch(error);
        items[i] = (Bytes){bytes.data + sizeof(uint32_t), load_le32(bytes.data)};
        bytes = (Bytes){items[i].data + items[i].size, bytes.size - sizeof(uint32_t) - items[i].size};
    }
    *sample = sample_from_list(items, count);
    return items != NULL;
}

static bool load_bytes(Cell cell, uint8_t *stored, Bytes *bytes, Scratch *scratch, Error *error) {
    if (cell.kind == CELL_SNAPPY) {
        if (!snappy_blocks_unpack(stored, cell.span, bytes, scratch, error))
            return false;
        if ((size_t)cell.skip + cell.size > bytes->size)
            return FAIL_SAMPLE(error, "its Snappy data is damaged");
        stored = (uint8_t *)bytes->data + cell.skip;
    } else if (cell.kind == CELL_INLINE || cell.size == 0) {
        if (!(stored = scratch_alloc(scratch, WORD, error)))
            return false;
        memcpy(stored, &cell, WORD);
    }
    *bytes = (Bytes){stored, cell.size};
    return true;
}

int64_t cell_inner_length(Cell cell, const Column *column) {
    return has_inner_lists(column) && cell.span ? cell.size / dtype_size(column->dtype) / cell.span : 0;
}

bool cell_to_sample(Cell cell, const Column *column, int64_t usual_inner_length, uint8_t *stored,
                    Sample *sample, Scratch *scratch, Error *error) {
    static const char *const faults[] = {[CELL_NULL_IN_LIST] = "has a null inside a list",
                                         [CELL_RAGGED] = "holds lists of unequal length",
                                         [CELL_TOO_LARGE] =
                                             "holds a number too large for int64, or too long a list"};
    if (cell.kind >= CELL_NULL_IN_LIST)
        return FAIL_SAMPLE(error, "the column \"%s\" %s", column->name, faults[cell.kind]);
    Bytes bytes;
    if (!load_bytes(cell, stored, &bytes, scratch, error))
        return false;
    if (column->dtype == DTYPE_BYTES && column->list_depth > 0)
        return list_texts(bytes, cell.span, sample, scratch, error);
    if (column->dtype == DTYPE_BYTES) {
        *sample = sample_from_bytes(bytes);
        return true;
    }
    int64_t width = dtype_size(column->dtype);
    int64_t inner = cell.span ? cell_inner_length(cell, column) : usual_inner_length;
    Shape shape = column->list_depth ? shape_of_list(cell.span, column->list_depth - 1, &inner) : (Shape){0};
    *sample = sample_dense(column->dtype, &shape, bytes.data);
    return shape_elements(&shape, 0) * width == (int64_t)bytes.size || fail_mismatch(error);
}
