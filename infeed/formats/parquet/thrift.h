// Thrift's compact protocol, read as views into its bytes. After any damage, every read gives zero and every
// loop ends, so a caller checks `is_damaged` once.
#pragma once

#include "base/common.h"

typedef struct {
    Bytes unread;
    bool is_damaged;
} Thrift;

// Starts as zero for each structure.
typedef struct {
    int id, type;
} ThriftField;

// False at the structure's end. The caller then reads or skips the field's value.
bool thrift_next_field(Thrift *thrift, ThriftField *field);

// A value of another type is damage.
int64_t thrift_int(Thrift *thrift, ThriftField field);
Bytes thrift_bytes(Thrift *thrift, ThriftField field);
// Whether the fields of a structure come next.
bool thrift_struct(Thrift *thrift, ThriftField field);
// The number of structures that come next.
size_t thrift_struct_list(Thrift *thrift, ThriftField field);

void thrift_skip(Thrift *thrift, ThriftField field);
void thrift_skip_struct(Thrift *thrift);

// Reads the integers and booleans of a structure into `values`, by their ids, and skips all else.
void thrift_read_numbers(Thrift *thrift, int64_t *values, int count);

static inline int64_t unzigzag(uint64_t value) {
    return (int64_t)(value >> 1 ^ -(value & 1));
}
