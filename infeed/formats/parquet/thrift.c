#include "infeed/formats/parquet/thrift.h"

#include "base/wire.h"

enum { STOP, TRUE, FALSE, I8, I16, I32, I64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT, UUID };
enum { MAX_DEPTH = 32, LONG_LIST = 15 };

static bool require(Thrift *thrift, bool holds) {
    if (!holds)
        *thrift = (Thrift){{thrift->unread.data, 0}, true};
    return holds;
}

static Bytes take(Thrift *thrift, uint64_t size) {
    Bytes taken = {thrift->unread.data, require(thrift, size <= thrift->unread.size) ? size : 0};
    thrift->unread = (Bytes){taken.data + taken.size, thrift->unread.size - taken.size};
    return taken;
}

static uint8_t take_byte(Thrift *thrift) {
    Bytes byte = take(thrift, 1);
    return byte.size ? byte.data[0] : 0;
}

static uint64_t take_varint(Thrift *thrift) {
    uint64_t value;
    return require(thrift, wire_varint(&thrift->unread, &value)) ? value : 0;
}

bool thrift_next_field(Thrift *thrift, ThriftField *field) {
    uint8_t header = take_byte(thrift);
    if (header == STOP)
        return false;
    field->type = header & 15;
    field->id = (int16_t)(header >> 4 ? field->id + (header >> 4) : unzigzag(take_varint(thrift)));
    return !thrift->is_damaged;
}

static bool is_int(int type) {
    return type >= I8 && type <= I64;
}

int64_t thrift_int(Thrift *thrift, ThriftField field) {
    if (!require(thrift, is_int(field.type)))
        return 0;
    return field.type == I8 ? (int8_t)take_byte(thrift) : unzigzag(take_varint(thrift));
}

Bytes thrift_bytes(Thrift *thrift, ThriftField field) {
    return take(thrift, require(thrift, field.type == BINARY) ? take_varint(thrift) : 0);
}

bool thrift_struct(Thrift *thrift, ThriftField field) {
    return require(thrift, field.type == STRUCT);
}

// Every element takes at least a byte.
static size_t take_list_header(Thrift *thrift, int *type) {
    uint8_t header = take_byte(thrift);
    uint64_t count = header >> 4 == LONG_LIST ? take_varint(thrift) : (uint64_t)header >> 4;
    *type = header & 15;
    return require(thrift, count <= thrift->unread.size) ? count : 0;
}

size_t thrift_struct_list(Thrift *thrift, ThriftField field) {
    int type = STRUCT;
    size_t count = require(thrift, field.type == LIST) ? take_list_header(thrift, &type) : 0;
    return require(thrift, count == 0 || type == STRUCT) ? count : 0;
}

static void skip(Thrift *thrift, int type, int depth);

// Outside a structure, a boolean takes a byte.
static void skip_element(Thrift *thrift, int type, int depth) {
    skip(thrift, type == TRUE || type == FALSE ? I8 : type, depth);
}

static void skip(Thrift *thrift, int type, int depth) {
    if (!require(thrift, depth < MAX_DEPTH && type != STOP && type <= UUID))
        return;
    if (is_int(type)) {
        thrift_int(thrift, (ThriftField){.type = type});
    } else if (type == DOUBLE || type == UUID || type == BINARY) {
        take(thrift, type == BINARY ? take_varint(thrift) : type == DOUBLE ? 8 : 16);
    } else if (type == LIST || type == SET) {
        for (size_t left = take_list_header(thrift, &type); left > 0 && !thrift->is_damaged; left--)
            skip_element(thrift, type, depth + 1);
    } else if (type == MAP) {
        uint64_t left = take_varint(thrift);
        for (uint8_t types = left ? take_byte(thrift) : 0; left > 0 && !thrift->is_damaged; left--) {
            skip_element(thrift, types >> 4, depth + 1);
            skip_element(thrift, types & 15, depth + 1);
        }
    } else if (type == STRUCT) {
        for (ThriftField field = {0}; thrift_next_field(thrift, &field);)
            skip(thrift, field.type, depth + 1);
    }
}

void thrift_skip(Thrift *thrift, ThriftField field) {
    skip(thrift, field.type, 0);
}

void thrift_skip_struct(Thrift *thrift) {
    skip(thrift, STRUCT, 0);
}

void thrift_read_numbers(Thrift *thrift, int64_t *values, int count) {
    for (ThriftField field = {0}; thrift_next_field(thrift, &field);) {
        bool is_wanted = field.id >= 0 && field.id < count;
        if (is_wanted && is_int(field.type))
            values[field.id] = thrift_int(thrift, field);
        else if (is_wanted && (field.type == TRUE || field.type == FALSE))
            values[field.id] = field.type == TRUE;
        else
            thrift_skip(thrift, field);
    }
}
