#include "infeed/formats/arrow/batch.h"

#include <stdlib.h>
#include <string.h>

enum { BATCH_NODES = 1, BATCH_BUFFERS, BATCH_COMPRESSION, BATCH_VIEW_COUNTS };
enum { PAIR = 16, VIEW = 16, LONGEST_IN_VIEW = 12 };

#define MAX_HELD_VIEWED (128 * MIB)

typedef struct {
    int64_t offset, size;
} Extent;

// One array of the column. All but its values are in memory.
typedef struct {
    const ArrowArray *array;
    int64_t first_buffer, data_buffer_count;
    Bytes validity, offsets;
    Extent values;
    bool has_nulls;
} Level;

typedef struct {
    const RecordBatch *batch;
    Scanner *scanner;
    CellWriter *writer;
    Level levels[ARROW_MAX_NESTING];
    int64_t held_bytes;
    uint8_t *value;
    int64_t value_room;
    int64_t reached; // by the values that views have named
    uint8_t *viewed; // their data buffers, once they go backwards
    Extent viewed_extent;
} Reading;

static bool fail_damaged(const Reading *reading, Error *error) {
    return FAIL_SAMPLE(error, "the batch at byte %" PRId64 " is damaged", reading->batch->offset);
}

static bool find_buffer(const Reading *reading, int64_t number, Extent *buffer, Error *error) {
    const RecordBatch *batch = reading->batch;
    Flat buffers = flat_vector(batch->table, BATCH_BUFFERS, PAIR);
    int64_t offset = flat_long_at(buffers, number, 0, 2), size = flat_long_at(buffers, number, 1, 2);
    if (batch->table.buffer->is_damaged || offset < 0 || offset > batch->size || size < 0 ||
        size > batch->size - offset)
        return fail_damaged(reading, error);
    *buffer = (Extent){batch->offset + offset, size};
    return true;
}

static bool check_room(const Reading *reading, int64_t size, Error *error) {
    return size <= reading->writer->memory_limit ||
           FAIL_SAMPLE(error, "the batch at byte %" PRId64 " needs %s at once, and memory_limit is %s",
                       reading->batch->offset, text_size(size).chars,
                       text_size(reading->writer->memory_limit).chars);
}

static bool load_buffer(Reading *reading, int64_t number, Bytes *bytes, Error *error) {
    Extent buffer;
    if (!find_buffer(reading, number, &buffer, error) ||
        !check_room(reading, reading->held_bytes += buffer.size, error))
        return false;
    uint8_t *data = malloc(buffer.size + 1);
    *bytes = (Bytes){data, buffer.size};
    return data ? scanner_copy(reading->scanner, buffer.offset, buffer.size, data, error)
                : FAIL_NO_MEMORY(error);
}

static bool open_level(Reading *reading, Level *level, Error *error) {
    const ArrowArray *array = level->array;
    Flat table = reading->batch->table, view_counts = flat_vector(table, BATCH_VIEW_COUNTS, sizeof(int64_t));
    level->first_buffer = array->first_buffer;
    for (int64_t i = 0; i < array->views_before; i++)
        level->first_buffer += clamp64(flat_long_at(view_counts, i, 0, 1), 0, INT32_MAX);
    level->data_buffer_count =
        array->kind == ARRAY_VIEWS ? flat_long_at(view_counts, array->views_before, 0, 1) : 0;
    level->has_nulls = flat_long_at(flat_vector(table, BATCH_NODES, PAIR), array->node, 1, 2) != 0;
    bool has_offsets = array->kind == ARRAY_LIST || array->kind == ARRAY_BINARY || array->kind == ARRAY_VIEWS;
    bool has_values = array->kind >= ARRAY_BITS && array->kind != ARRAY_VIEWS;
    return (!level->has_nulls || load_buffer(reading, level->first_buffer, &level->validity, error)) &&
           (!has_offsets || load_buffer(reading, level->first_buffer + 1, &level->offsets, error)) &&
           (!has_values ||
            find_buffer(reading, level->first_buffer + 1 + has_offsets, &level->values, error));
}

// The entries or bytes that element `index` is made of.
static bool find_range(const Level *level, int64_t index, int64_t *first, int64_t *end) {
    int64_t width = level->array->width;
    if (level->array->kind == ARRAY_FIXED || level->array->kind == ARRAY_FIXED_LIST) {
        *first = size_multiply(index, width);
        *end = *first + width;
        return *first < SIZE_SATURATED;
    }
    if (index >= (int64_t)level->offsets.size / width - 1)
        return false;
    const uint8_t *at = level->offsets.data + index * width;
    *first = width == 4 ? (int32_t)load_le32(at) : (int64_t)load_le64(at);
    *end = width == 4 ? (int32_t)load_le32(at + 4) : (int64_t)load_le64(at + 8);
    return *first >= 0 && *first <= *end && *end < SIZE_SATURATED;
}

// `held` is the value, if that is in memory already.
static bool load_value(Reading *reading, Extent value, const uint8_t *held, Error *error) {
    if (!reading->value || value.size >= reading->value_room) {
        if (!check_room(reading, value.size, error))
            return false;
        free(reading->value);
        if (!(reading->value = malloc(reading->value_room = value.size + value.size / 2 + 1)))
            return FAIL_NO_MEMORY(error);
    }
    if (held)
        memcpy(reading->value, held, value.size);
    return held || scanner_copy(reading->scanner, value.offset, value.size, reading->value, error);
}

// Holds nothing if they are too large.
static bool hold_data_buffers(Reading *reading, const Level *level, Error *error) {
    Extent first, last;
    if (!find_buffer(reading, level->first_buffer + 2, &first, error) ||
        !find_buffer(reading, level->first_buffer + 1 + min64(level->data_buffer_count, INT32_MAX), &last,
                     error))
        return false;
    int64_t size = last.offset + last.size - first.offset;
    if (size <= 0 || size > min64(MAX_HELD_VIEWED, reading->writer->memory_limit - reading->held_bytes))
        return true;
    reading->viewed_extent = (Extent){first.offset, size};
    return (reading->viewed = malloc(size))
               ? scanner_copy(reading->scanner, first.offset, size, reading->viewed, error)
               : FAIL_NO_MEMORY(error);
}

// The views of a sorted or shuffled table jump about, and the scanner would read ahead after each jump.
static bool load_viewed(Reading *reading, const Level *level, int64_t index, Extent value, Error *error) {
    if (value.size <= LONGEST_IN_VIEW)
        return load_value(reading, value, level->offsets.data + index * VIEW + 4, error);
    bool goes_back = value.offset < reading->reached;
    reading->reached = max64(reading->reached, value.offset + value.size);
    reading->scanner->read_ahead_end = 0;
    if (goes_back && !reading->viewed && !hold_data_buffers(reading, level, error))
        return false;
    reading->scanner->read_ahead_end = goes_back ? value.offset + value.size : 0;
    int64_t at = value.offset - reading->viewed_extent.offset;
    bool is_held = reading->viewed && at >= 0 && at + value.size <= reading->viewed_extent.size;
    return load_value(reading, value, is_held ? reading->viewed + at : NULL, error);
}

// A view is a length and then the value itself, or else its start, a buffer's number and a place in that.
static bool find_viewed(Reading *reading, const Level *level, int64_t index, Extent *buffer, int64_t *first,
                        int64_t *end, Error *error) {
    if (index >= (int64_t)level->offsets.size / VIEW)
        return fail_damaged(reading, error);
    const uint8_t *view = level->offsets.data + index * VIEW;
    bool is_inside = load_le32(view) <= LONGEST_IN_VIEW;
    *first = is_inside ? index * VIEW + 4 : load_le32(view + 12);
    *end = *first + load_le32(view);
    if (!is_inside && load_le32(view + 8) >= level->data_buffer_count)
        return fail_damaged(reading, error);
    return find_buffer(reading, level->first_buffer + (is_inside ? 1 : 2 + (int64_t)load_le32(view + 8)),
                       buffer, error);
}

static bool add_value(Reading *reading, const Level *level, int64_t index, Error *error) {
    ArrayKind kind = level->array->kind;
    Extent buffer = level->values;
    int64_t first = index / 8, end = first + 1;
    if (kind == ARRAY_VIEWS && !find_viewed(reading, level, index, &buffer, &first, &end, error))
        return false;
    if (((kind == ARRAY_FIXED || kind == ARRAY_BINARY) && !find_range(level, index, &first, &end)) ||
        end > buffer.size)
        return fail_damaged(reading, error);
    Extent value = {buffer.offset + first, end - first};
    if ((kind == ARRAY_BITS || cells_need_value(reading->writer, value.size)) &&
        !(kind == ARRAY_VIEWS ? load_viewed(reading, level, index, value, error)
                              : load_value(reading, value, NULL, error)))
        return false;
    if (kind == ARRAY_BITS)
        reading->value[0] = reading->value[0] >> index % 8 & 1;
    return cells_add(reading->writer, (Bytes){reading->value, value.size}, cell_plain(value.offset), error);
}

// `lists` is how many lists the element lies in. Outside all, it begins the row.
static bool add_element(Reading *reading, const Level *level, int64_t index, int lists, Error *error) {
    CellWriter *writer = reading->writer;
    assert(level->array); // only a list or a struct leads to the level below
    ArrayKind kind = level->array->kind;
    if (level->has_nulls && index / 8 >= (int64_t)level->validity.size)
        return fail_damaged(reading, error);
    if (level->has_nulls && !(level->validity.data[index / 8] >> index % 8 & 1)) {
        if (lists > 0)
            cells_add_null_to_list(writer);
        return lists > 0 || cells_begin_row(writer, false, error);
    }
    if (kind == ARRAY_STRUCT)
        return add_element(reading, level - 1, index, lists, error);
    if (lists == 0 && !cells_begin_row(writer, kind < ARRAY_BITS, error))
        return false;
    if (kind >= ARRAY_BITS)
        return add_value(reading, level, index, error);
    int64_t first, end;
    if (!find_range(level, index, &first, &end))
        return fail_damaged(reading, error);
    if (lists > 0)
        cells_begin_inner_list(writer);
    while (first < end)
        if (!add_element(reading, level - 1, first++, lists + 1, error))
            return false;
    return true;
}

bool record_batch_read(const RecordBatch *batch, const ArrowArray *leaf, Scanner *scanner, CellWriter *writer,
                       Error *error) {
    if (flat_table(batch->table, BATCH_COMPRESSION).at)
        return REFUSE(error,
                      "compressed Arrow files are not supported; write it uncompressed, or as Parquet");
    Reading reading = {batch, scanner, writer};
    int count = 0;
    bool ok = true;
    for (const ArrowArray *array = leaf; ok && array; array = array->parent) {
        reading.levels[count].array = array;
        ok = open_level(&reading, &reading.levels[count++], error);
    }
    scanner->read_ahead_end = reading.levels[0].values.offset + reading.levels[0].values.size;
    for (int64_t row = 0; ok && row < batch->row_count; row++)
        ok = add_element(&reading, &reading.levels[count - 1], row, 0, error);
    for (const Level *level = reading.levels; level < reading.levels + count; level++) {
        free((void *)level->validity.data);
        free((void *)level->offsets.data);
    }
    free(reading.value);
    free(reading.viewed);
    return ok;
}
