#include "infeed/formats/arrow/flatbuffer.h"

enum { OFFSET = 4, SLOT = 2, TABLE_HEADER = 2 * SLOT, LONG = 8 };

static bool require(FlatBuffer *buffer, bool holds) {
    buffer->is_damaged |= !holds;
    return holds;
}

static uint64_t load(FlatBuffer *buffer, int64_t at, int width) {
    bool is_inside = require(buffer, at >= 0 && at + width <= (int64_t)buffer->bytes.size);
    return is_inside ? load_le(buffer->bytes.data + at, width) : 0;
}

static Flat follow(FlatBuffer *buffer, int64_t at) {
    return (Flat){buffer, at + (int64_t)load(buffer, at, OFFSET)};
}

Flat flat_root(FlatBuffer *buffer) {
    return follow(buffer, 0);
}

// 0 if the table lacks it.
static int64_t find_field(Flat table, int field) {
    if (!table.at)
        return 0;
    int64_t slots = table.at - (int32_t)load(table.buffer, table.at, OFFSET),
            slot = TABLE_HEADER + field * SLOT;
    int64_t offset =
        slot < (int64_t)load(table.buffer, slots, SLOT) ? (int64_t)load(table.buffer, slots + slot, SLOT) : 0;
    return offset ? table.at + offset : 0;
}

int64_t flat_int(Flat table, int field, int width, int64_t absent) {
    int64_t at = find_field(table, field);
    return at ? (int64_t)load(table.buffer, at, width) : absent;
}

Flat flat_table(Flat table, int field) {
    int64_t at = find_field(table, field);
    return at ? follow(table.buffer, at) : (Flat){table.buffer};
}

Flat flat_vector(Flat table, int field, int element_size) {
    Flat vector = flat_table(table, field);
    int64_t count = vector.at ? (int64_t)load(table.buffer, vector.at, OFFSET) : 0;
    bool fits = vector.at && require(table.buffer, vector.at + OFFSET + count * element_size <=
                                                       (int64_t)table.buffer->bytes.size);
    return fits ? (Flat){table.buffer, vector.at + OFFSET, count} : (Flat){table.buffer};
}

Bytes flat_string(Flat table, int field) {
    Flat vector = flat_vector(table, field, 1);
    return (Bytes){table.buffer->bytes.data + vector.at, vector.count};
}

Flat flat_table_at(Flat vector, int64_t index) {
    return require(vector.buffer, index < vector.count) ? follow(vector.buffer, vector.at + index * OFFSET)
                                                        : (Flat){vector.buffer};
}

int64_t flat_long_at(Flat vector, int64_t index, int part, int parts) {
    return require(vector.buffer, index >= 0 && index < vector.count)
               ? (int64_t)load(vector.buffer, vector.at + (index * parts + part) * LONG, LONG)
               : 0;
}
