#include "base/wire.h"

bool wire_varint(Bytes *unread, uint64_t *value) {
    *value = 0;
    for (size_t i = 0; i < unread->size && i < 10; i++) {
        *value |= (uint64_t)(unread->data[i] & 0x7F) << 7 * i;
        if (unread->data[i] < 0x80) {
            *unread = (Bytes){unread->data + i + 1, unread->size - i - 1};
            return true;
        }
    }
    return false;
}

bool wire_field(Bytes *unread, WireField *field) {
    Bytes rest = *unread;
    uint64_t tag, size;
    if (!wire_varint(&rest, &tag))
        return false;
    *field = (WireField){.number = tag >> 3, .type = tag & 7};
    Bytes after = rest;
    if (field->type == WIRE_FIXED32 || field->type == WIRE_FIXED64)
        size = field->type == WIRE_FIXED32 ? 4 : 8;
    else if (field->type == WIRE_VARINT && wire_varint(&after, &field->value))
        size = rest.size - after.size;
    else if (field->type != WIRE_BYTES || !wire_varint(&rest, &size))
        return false;
    if (size > rest.size)
        return false;
    field->bytes = (Bytes){rest.data, size};
    *unread = (Bytes){rest.data + size, rest.size - size};
    return true;
}

WireField wire_find(Bytes message, uint64_t number) {
    for (WireField field; wire_field(&message, &field);)
        if (field.number == number)
            return field;
    return (WireField){.bytes = {message.data, 0}};
}

size_t wire_put_header(uint8_t *out, int number, uint64_t length) {
    size_t used = 0;
    out[used++] = number << 3 | WIRE_BYTES;
    for (; length >= 0x80; length >>= 7)
        out[used++] = length | 0x80;
    out[used++] = length;
    return used;
}
