#include "infeed/formats/riegeli.h"

#include <string.h>

#include "base/text.h"
#include "base/wire.h"
#include "infeed/formats/decompress.h"

// The library's header for C includes one that only C++ can read.
uint64_t HighwayHash64(const uint64_t key[4], const char *bytes, uint64_t size);

enum { BLOCK_HEADER = 24, CHUNK_HEADER = 40 };
enum { DATA_SIZE_AT = 8, DATA_HASH_AT = 16, TYPE_AT = 24 };

static uint64_t hash(const uint8_t *bytes, uint64_t size) {
    const uint8_t *words = (const uint8_t *)"Riegeli/records\n";
    uint64_t key[4] __attribute__((aligned(32))) = {load_le64(words), load_le64(words + 8), load_le64(words),
                                                    load_le64(words + 8)};
    return HighwayHash64(key, (const char *)bytes, size);
}

static bool is_chunk_header(const uint8_t *header) {
    return checksum_matches(hash(header + DATA_SIZE_AT, CHUNK_HEADER - DATA_SIZE_AT), load_le64(header));
}

bool riegeli_recognises(Bytes head) {
    return head.size >= BLOCK_HEADER + CHUNK_HEADER && head.data[BLOCK_HEADER + TYPE_AT] == 's' &&
           is_chunk_header(head.data + BLOCK_HEADER);
}

static int64_t cut_block_headers(uint8_t *bytes, int64_t size, int64_t offset) {
    int64_t kept = 0;
    for (int64_t at = 0; at < size;) {
        int64_t in_block = (offset + at) % RIEGELI_BLOCK;
        int64_t length =
            min64((in_block < BLOCK_HEADER ? BLOCK_HEADER : RIEGELI_BLOCK) - in_block, size - at);
        if (in_block >= BLOCK_HEADER) {
            memmove(bytes + kept, bytes + at, length);
            kept += length;
        }
        at += length;
    }
    return kept;
}

static bool unpack(int method, Bytes *section, int64_t limit, Scratch *scratch, Error *error) {
    uint64_t size;
    if (method == 0)
        return true;
    if (!wire_varint(section, &size) || size > (uint64_t)limit)
        return FAIL_SAMPLE(error, "the chunk declares more than the limit of %s", text_size(limit).chars);
    uint8_t *out = scratch_alloc(scratch, (int64_t)size, error);
    if (!out)
        return false;
    if (method != 'z' && method != 'b' && method != 's')
        return FAIL_SAMPLE(error, "the chunk has an unknown compression, 0x%02x", method);
    bool ok = decompress(method == 'z'   ? COMPRESSION_ZSTD
                         : method == 'b' ? COMPRESSION_BROTLI
                                         : COMPRESSION_SNAPPY,
                         *section, out, size);
    *section = (Bytes){out, size};
    return ok || FAIL_SAMPLE(error, "the chunk does not decompress");
}

bool riegeli_decode(uint8_t *stored, int64_t size, int64_t offset, int64_t limit, Records *records,
                    Scratch *scratch, Error *error) {
    size = cut_block_headers(stored, size, offset);
    if (size < CHUNK_HEADER || !is_chunk_header(stored))
        return FAIL_SAMPLE(error, "the chunk's header is corrupt: it fails its hash");
    Bytes data = {stored + CHUNK_HEADER, load_le64(stored + DATA_SIZE_AT)};
    if (data.size > (uint64_t)size - CHUNK_HEADER ||
        !checksum_matches(hash(data.data, data.size), load_le64(stored + DATA_HASH_AT)))
        return FAIL_SAMPLE(error, "the chunk's data is corrupt: it fails its hash");
    if (stored[TYPE_AT] == 't')
        return REFUSE(error,
                      "transposed chunks are not supported; write the file without the option `transpose`");
    uint64_t sizes_length;
    Bytes rest = {data.data + 1, data.size - 1};
    if (stored[TYPE_AT] != 'r' || data.size == 0 || !wire_varint(&rest, &sizes_length) ||
        sizes_length > rest.size)
        return FAIL_SAMPLE(error, "this is not a chunk of records");
    *records = (Records){load_le64(stored + TYPE_AT) >> 8,
                         {rest.data, sizes_length},
                         {rest.data + sizes_length, rest.size - sizes_length}};
    return unpack(data.data[0], &records->sizes, limit, scratch, error) &&
           unpack(data.data[0], &records->values, limit, scratch, error);
}

bool riegeli_next(Records *records, Bytes *record, Error *error) {
    uint64_t size;
    if (records->count == 0 || !wire_varint(&records->sizes, &size) || size > records->values.size)
        return FAIL_SAMPLE(error, "the chunk holds fewer records than it should");
    *record = (Bytes){records->values.data, size};
    records->values = (Bytes){records->values.data + size, records->values.size - size};
    records->count--;
    return true;
}
