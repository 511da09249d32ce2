#include "transforms/kernels/huffman.h"

enum {
    LAST_IN_BLOCK = BLOCK_AREA - 1,
    SIXTEEN_ZEROS = 0xF0,
    LONGEST_DC = 15,
    // A load leaves 56 bits for its symbols.
    MAX_FAST_BITS = 56 / HUFFMAN_SYMBOLS_PER_LOAD,
};

int16_t huffman_moves[HUFFMAN_MOVE_COUNT][MCU_MAX_SLOTS * BLOCK_AREA];

// The sizes of MCU that end before their slots do each have a row of their own.
static int dc_move_of(int block_count) {
    return HUFFMAN_MOVE_DC + (block_count == 3 ? 1 : block_count == 6 ? 2 : 0);
}

// The file's order runs along the diagonals, in turn upwards and downwards.
static void list_zigzag(int indexes[BLOCK_AREA]) {
    for (int diagonal = 0, count = 0; diagonal < 2 * BLOCK_SIDE - 1; diagonal++) {
        for (int i = 0; i <= diagonal; i++) {
            int row = diagonal % 2 ? i : diagonal - i, column = diagonal - row;
            if (row < BLOCK_SIDE && column < BLOCK_SIDE)
                indexes[count++] = block_index(row, column);
        }
    }
}

static __attribute__((constructor)) void fill_moves(void) {
    int indexes[BLOCK_AREA];
    list_zigzag(indexes);
    for (int block = 0; block < MCU_MAX_SLOTS; block++) {
        for (int k = 0; k < BLOCK_AREA; k++) {
            int from = indexes[k], place = block * BLOCK_AREA + from;
            // As in libjpeg, a run that is too long ends at the block's last coefficient.
            for (int run = 0; run < HUFFMAN_MOVE_END_OF_BLOCK; run++)
                huffman_moves[run][place] =
                    (int16_t)(2 * (indexes[min64(k + run + 1, LAST_IN_BLOCK)] - from));
            huffman_moves[HUFFMAN_MOVE_END_OF_BLOCK][place] = (int16_t)(2 * (LAST_IN_BLOCK - from));
            huffman_moves[HUFFMAN_MOVE_INVALID][place] = (int16_t)(-2 * from);
        }
        for (int count = 1; count <= 6; count++) {
            int spare_slots =
                block == count - 1 && dc_move_of(count) != HUFFMAN_MOVE_DC ? mcu_slots(count) - count : 0;
            huffman_moves[dc_move_of(count)][block * BLOCK_AREA + LAST_IN_BLOCK] =
                (int16_t)(2 * (1 + spare_slots * BLOCK_AREA));
        }
    }
}

static HuffmanEntry make_entry(int length, int bias, int move) {
    return (HuffmanEntry){length, 64 - length, (int16_t)bias, move * sizeof huffman_moves[0]};
}

// The first bit of a value tells its sign.
static ALWAYS_INLINE HuffmanEntry entry_of(const HuffmanTable *table, int code, int length, int symbol,
                                           bool is_positive) {
    int size = symbol & 15, move = size || symbol == SIXTEEN_ZEROS ? symbol >> 4 : HUFFMAN_MOVE_END_OF_BLOCK;
    return make_entry(length + size, (int)(-((unsigned)code << size) - (is_positive ? 0 : (1U << size) - 1)),
                      table->dc_move ? table->dc_move : move);
}

HuffmanEntry huffman_slow_entry(const HuffmanTable *table, uint64_t bits) {
    int length = 1;
    // Without a branch for each length, which could not be predicted.
    for (int i = 1; i <= HUFFMAN_LONGEST; i++)
        length += (int32_t)(bits >> (64 - HUFFMAN_LONGEST)) >= table->code_ends[i];
    if (length > HUFFMAN_LONGEST)
        return make_entry(HUFFMAN_LONGEST, HUFFMAN_DAMAGED - (int)(bits >> (64 - HUFFMAN_LONGEST)),
                          table->dc_move ? table->dc_move : HUFFMAN_MOVE_INVALID);
    int code = (int)(bits >> (64 - length));
    return entry_of(table, code, length, table->symbols[code + table->symbol_offsets[length]],
                    bits >> (63 - length) & 1);
}

static ALWAYS_INLINE HuffmanEntry *repeat(HuffmanEntry *out, HuffmanEntry entry, int count) {
    uint64_t word = 0;
    if (entry.bits <= MAX_FAST_BITS)
        memcpy(&word, &entry, sizeof word);
    for (int i = 0; i < count; i++)
        memcpy(out + i, &word, sizeof word);
    return out + count;
}

bool huffman_build(HuffmanTable *table, const uint8_t *counts, const uint8_t *symbols, bool is_dc,
                   int block_count) {
    HuffmanEntry *out = table->fast;
    table->symbols = symbols;
    table->dc_move = is_dc ? dc_move_of(block_count) : 0;
    for (int length = 1, code = 0, number = 0; length <= HUFFMAN_LONGEST; length++, code *= 2) {
        int count = counts[length - 1];
        if (code + count >= 1 << length || number + count > 256) // no code may be all ones
            return false;
        table->symbol_offsets[length] = number - code;
        for (; count > 0; count--, code++, number++) {
            if (is_dc && symbols[number] > LONGEST_DC)
                return false;
            for (int sign = 0; length < HUFFMAN_FAST_BITS && sign < 2; sign++)
                out = repeat(out, entry_of(table, code, length, symbols[number], sign),
                             1 << (HUFFMAN_FAST_BITS - 1 - length));
        }
        table->code_ends[length] = code << (HUFFMAN_LONGEST - length);
    }
    memset(out, 0, (table->fast + COUNT_OF(table->fast) - out) * sizeof *out);
    return true;
}

void huffman_scan_init(HuffmanScan *scan, const HuffmanTable *const *dc, const HuffmanTable *const *ac,
                       int block_count) {
    scan->place_mask = sizeof(int16_t) * mcu_slots(block_count) * BLOCK_AREA - 1;
    for (int block = 0; block < block_count; block++) {
        for (int i = 0; i < LAST_IN_BLOCK; i++)
            scan->tables[block * BLOCK_AREA + i] = ac[block];
        scan->tables[block * BLOCK_AREA + LAST_IN_BLOCK] = dc[(block + 1) % block_count];
    }
}
