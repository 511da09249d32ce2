#include "infeed/formats/decompress.h"

#include <brotli/decode.h>
#include <lz4.h>
#include <snappy-c.h>
#include <string.h>
#include <zstd.h>

#define ZLIB_CONST
#include <zlib.h>

// Several gzip members may follow each other.
static bool inflate_members(Bytes in, uint8_t *out, size_t size) {
    enum { GZIP_OR_ZLIB = MAX_WBITS + 32 };
    z_stream stream = {.next_in = in.data, .avail_in = in.size, .avail_out = size};
    stream.next_out = out;
    if (inflateInit2(&stream, GZIP_OR_ZLIB) != Z_OK)
        return false;
    int result;
    while ((result = inflate(&stream, Z_FINISH)) == Z_STREAM_END && stream.avail_in > 0)
        inflateReset(&stream);
    inflateEnd(&stream);
    return result == Z_STREAM_END && stream.avail_out == 0;
}

bool decompress(Compression compression, Bytes in, uint8_t *out, size_t size) {
    size_t made = size;
    bool fits_int = in.size <= INT32_MAX && size <= INT32_MAX;
    switch (compression) {
    case COMPRESSION_SNAPPY:
        return snappy_uncompress((const char *)in.data, in.size, (char *)out, &made) == SNAPPY_OK &&
               made == size;
    case COMPRESSION_GZIP:
        return fits_int && inflate_members(in, out, size);
    case COMPRESSION_BROTLI:
        return BrotliDecoderDecompress(in.size, in.data, &made, out) == BROTLI_DECODER_RESULT_SUCCESS &&
               made == size;
    case COMPRESSION_ZSTD:
        return ZSTD_decompress(out, size, in.data, in.size) == size;
    case COMPRESSION_LZ4_RAW:
        return fits_int &&
               LZ4_decompress_safe((const char *)in.data, (char *)out, (int)in.size, (int)size) == (int)size;
    default:
        return in.size == size && memcpy(out, in.data, size);
    }
}
