#include "infeed/formats/columns/snappy_blocks.h"

#include "base/wire.h"
#include "infeed/formats/decompress.h"

typedef struct {
    int64_t length;   // of what it makes
    int64_t distance; // back to what it copies; 0 for a literal
} Element;

// The low two bits of a tag say which kind of element follows.
static bool next_element(Bytes *unread, Element *element) {
    enum { LITERAL, SHORT_COPY, COPY, FAR_COPY, LONGEST_IN_TAG = 60 };
    if (unread->size == 0)
        return false;
    int64_t kind = unread->data[0] & 3, rest = unread->data[0] >> 2;
    int64_t width = kind == LITERAL ? max64(rest + 1 - LONGEST_IN_TAG, 0) : kind == FAR_COPY ? 4 : kind;
    if (width >= (int64_t)unread->size)
        return false;
    int64_t number = (int64_t)load_le(unread->data + 1, width);
    *element = kind == LITERAL      ? (Element){(width ? number : rest) + 1}
               : kind == SHORT_COPY ? (Element){(rest & 7) + 4, rest >> 3 << 8 | number}
                                    : (Element){rest + 1, number};
    size_t size = 1 + width + (kind == LITERAL ? element->length : 0);
    if (size > unread->size)
        return false;
    *unread = (Bytes){unread->data + size, unread->size - size};
    return true;
}

bool snappy_blocks_find(Bytes packed, int64_t size, uint32_t *starts) {
    Bytes unread = packed;
    if (!wire_varint(&unread, &(uint64_t){0}))
        return false;
    Element element;
    for (int64_t made = 0; made < size; made += element.length) {
        int64_t in_block = made % SNAPPY_BLOCK;
        if (in_block == 0)
            *starts++ = (uint32_t)(unread.data - packed.data);
        if (!next_element(&unread, &element) || element.distance > in_block ||
            in_block + element.length > SNAPPY_BLOCK)
            return false;
    }
    *starts = (uint32_t)(unread.data - packed.data);
    return true;
}

bool snappy_blocks_unpack(uint8_t *stored, int64_t size, Bytes *unpacked, Scratch *scratch, Error *error) {
    int64_t length = 0;
    Element element;
    for (Bytes unread = {stored + SNAPPY_HEADROOM, size - SNAPPY_HEADROOM}; next_element(&unread, &element);)
        length += element.length;
    // The library wants the length in front, as a varint.
    for (int i = 0; i < SNAPPY_HEADROOM; i++)
        stored[i] = (length >> 7 * i & 0x7F) | (i + 1 < SNAPPY_HEADROOM) << 7;
    uint8_t *out = scratch_alloc(scratch, length, error);
    *unpacked = (Bytes){out, length};
    return out && (decompress(COMPRESSION_SNAPPY, (Bytes){stored, size}, out, length) ||
                   FAIL_SAMPLE(error, "its Snappy data is damaged"));
}
