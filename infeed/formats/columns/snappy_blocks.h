// Entering Snappy data midway. Its usual encoders work in blocks of 64 KiB that refer to nothing before them,
// so a value costs only the blocks that it lies in. The format does not promise that, so it is checked.
#pragma once

#include "base/scratch.h"

// A run of blocks needs this many bytes in front of it, which unpacking overwrites.
enum { SNAPPY_BLOCK = 64 * 1024, SNAPPY_HEADROOM = 5 };

// Of valid data that unpacks to `size` bytes: writes where each block starts, and then where the last ends.
// False if the blocks depend on each other.
bool snappy_blocks_find(Bytes packed, int64_t size, uint32_t *starts);

// `stored` is the headroom and then whole blocks. The result lies in scratch.
bool snappy_blocks_unpack(uint8_t *stored, int64_t size, Bytes *unpacked, Scratch *scratch, Error *error);
