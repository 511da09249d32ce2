// Whole buffers whose unpacked size is known.
#pragma once

#include "base/common.h"

typedef enum {
    COMPRESSION_NONE,
    COMPRESSION_SNAPPY,
    COMPRESSION_GZIP,
    COMPRESSION_BROTLI,
    COMPRESSION_ZSTD,
    COMPRESSION_LZ4_RAW,
} Compression;

// False unless `in` unpacks to exactly `size` bytes.
bool decompress(Compression compression, Bytes in, uint8_t *out, size_t size);
