// Chunks of records in Riegeli's container, which ArrayRecord uses.
#pragma once

#include "base/scratch.h"

// A block header interrupts the chunks at every multiple of the block size.
enum { RIEGELI_BLOCK = 65536 };

// What is left of a chunk's records.
typedef struct {
    uint64_t count;
    Bytes sizes, values;
} Records;

bool riegeli_recognises(Bytes head);

// `stored` starts with a chunk, lies at `offset` in its file, and is changed. `limit` bounds its decoded
// size.
bool riegeli_decode(uint8_t *stored, int64_t size, int64_t offset, int64_t limit, Records *records,
                    Scratch *scratch, Error *error);

bool riegeli_next(Records *records, Bytes *record, Error *error);
