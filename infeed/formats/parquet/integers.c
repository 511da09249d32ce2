#include "infeed/formats/parquet/integers.h"

#include "base/wire.h"
#include "infeed/formats/parquet/thrift.h"

enum { MAX_DELTA_BLOCK = 1 << 20 };

// Number `index` of values that are packed from the lowest bit on.
static bool unpack_bits(Bytes packed, uint64_t index, int bits, uint64_t *value) {
    uint64_t first = index * bits, end = (first + bits + 7) / 8;
    if (end > packed.size)
        return false;
    unsigned __int128 window = 0;
    while (end-- > first / 8)
        window = window << 8 | packed.data[end];
    *value = (uint64_t)(window >> first % 8 & (((unsigned __int128)1 << bits) - 1));
    return true;
}

// The last packed values of a page may lack their padding.
static Bytes take_at_most(Bytes *unread, uint64_t size) {
    Bytes taken = {0};
    bytes_take(unread, size < unread->size ? size : unread->size, &taken);
    return taken;
}

bool runs_next(Runs *runs, uint64_t *value) {
    while (runs->done == runs->count) {
        uint64_t header;
        if (!wire_varint(&runs->unread, &header) || header > UINT32_MAX)
            return false;
        runs->is_packed = header & 1;
        runs->count = header / 2 * (runs->is_packed ? 8 : 1);
        runs->run =
            take_at_most(&runs->unread, runs->is_packed ? header / 2 * runs->bits : (runs->bits + 7U) / 8);
        runs->done = 0;
    }
    return unpack_bits(runs->run, runs->done++ * runs->is_packed, runs->bits, value);
}

static bool take_signed(Bytes *unread, uint64_t *value) {
    if (!wire_varint(unread, value))
        return false;
    *value = unzigzag(*value);
    return true;
}

bool deltas_open(Deltas *deltas, Bytes bytes) {
    uint64_t block;
    *deltas = (Deltas){bytes};
    if (!wire_varint(&deltas->unread, &block) || !wire_varint(&deltas->unread, &deltas->miniblock_count) ||
        !wire_varint(&deltas->unread, &deltas->left) || !take_signed(&deltas->unread, &deltas->value) ||
        block > MAX_DELTA_BLOCK || deltas->miniblock_count == 0)
        return false;
    deltas->done = deltas->per_miniblock = block / deltas->miniblock_count;
    return deltas->per_miniblock > 0 && deltas->per_miniblock % 8 == 0;
}

static bool next_miniblock(Deltas *deltas) {
    Bytes width;
    if (deltas->widths.size == 0 && !(take_signed(&deltas->unread, &deltas->least_delta) &&
                                      bytes_take(&deltas->unread, deltas->miniblock_count, &deltas->widths)))
        return false;
    if (!bytes_take(&deltas->widths, 1, &width) || (deltas->bits = width.data[0]) > 64)
        return false;
    deltas->miniblock = take_at_most(&deltas->unread, deltas->per_miniblock / 8 * deltas->bits);
    deltas->done = 0;
    return true;
}

bool deltas_next(Deltas *deltas, uint64_t *value) {
    uint64_t delta;
    if (deltas->left-- == 0)
        return false;
    if (deltas->has_started) {
        if ((deltas->done == deltas->per_miniblock && !next_miniblock(deltas)) ||
            !unpack_bits(deltas->miniblock, deltas->done++, deltas->bits, &delta))
            return false;
        deltas->value += deltas->least_delta + delta;
    }
    deltas->has_started = true;
    *value = deltas->value;
    return true;
}

bool deltas_find_end(Deltas deltas, Bytes *rest) {
    for (uint64_t passed = 1; passed < deltas.left; passed += deltas.per_miniblock)
        if (!next_miniblock(&deltas))
            return false;
    *rest = deltas.unread;
    return true;
}
