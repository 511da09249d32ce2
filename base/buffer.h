// Bytes that grow at their end. They lie on the heap, since an arena would keep each array that it outgrew.
#pragma once

#include "base/error.h"

// Starts zeroed. Its owner frees `data`.
typedef struct {
    uint8_t *data;
    size_t size, capacity;
} Buffer;

bool buffer_append(Buffer *buffer, const void *bytes, size_t size, Error *error);
