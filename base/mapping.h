// Large buffers, straight from the kernel and straight back to it.
#pragma once

#include "base/error.h"

typedef struct {
    uint8_t *data;
    int64_t size;
    int descriptor; // of a shared one, else -1
} Mapping;

// A shared mapping is a memfd whose size is sealed, so that a client cannot make the daemon fault.
bool mapping_create(Mapping *mapping, int64_t size, bool shared, Error *error);

// Accepts a zeroed mapping. A client that has mapped the descriptor keeps its bytes.
void mapping_destroy(Mapping *mapping);
