// Reads protocol buffers as views into their bytes. protobuf-c would copy every image.
#pragma once

#include "base/common.h"

typedef enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 } WireType;

typedef struct {
    uint64_t number;
    WireType type;
    uint64_t value; // of a varint
    Bytes bytes;    // the encoded value, without a length
} WireField;

// These advance `unread`. On failure they leave it alone, so bytes left over mean damage.
bool wire_varint(Bytes *unread, uint64_t *value);
bool wire_field(Bytes *unread, WireField *field);

// The first field of that number, or an empty one.
WireField wire_find(Bytes message, uint64_t number);

// Writes the tag and length of a field of bytes, whose number is below 16. Returns how many bytes that took.
size_t wire_put_header(uint8_t *out, int number, uint64_t length);
