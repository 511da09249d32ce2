// Decodes a baseline JPEG's Huffman codes in several lanes at once.
//
// One stream of codes is bound by latency, since each code's position depends on the last one's length. A few
// streams in one loop with no branches fill each other's gaps. A lane's whole state is its position among the
// bits and its place: the address of the coefficient that it wrote last. The place's low bits tell which
// table comes next, and where each kind of symbol leads.
#pragma once

#include <endian.h>
#include <string.h>

#include "base/common.h"

enum {
    HUFFMAN_LANES = 4,
    HUFFMAN_LONGEST = 16,
    HUFFMAN_FAST_BITS = 10,
    // A burst is what a lane decodes between two looks at its limits.
    HUFFMAN_SYMBOLS_PER_LOAD = 3,
    HUFFMAN_LOADS_PER_BURST = 6,
    HUFFMAN_BURST = HUFFMAN_SYMBOLS_PER_LOAD * HUFFMAN_LOADS_PER_BURST,
    // How far a lane may read past its last position.
    HUFFMAN_OVERRUN_BYTES = HUFFMAN_BURST * 4 + 16,

    BLOCK_SIDE = 8,
    BLOCK_AREA = BLOCK_SIDE * BLOCK_SIDE,
    MCU_MAX_SLOTS = 8, // an MCU's blocks take up 1, 4 or 8 slots of a block each
    MCU_ALIGNMENT = MCU_MAX_SLOTS * BLOCK_AREA * sizeof(int16_t),

    // Stands in for a block's DC difference if any of its codes is invalid.
    HUFFMAN_DAMAGED = INT16_MIN,
};

// A block's rows and columns are kept in this order, which pairs them as the inverse DCT does.
static inline int block_rank(int line) {
    return (int[]){0, 4, 2, 5, 1, 6, 3, 7}[line];
}

static inline int block_index(int row, int column) {
    return block_rank(row) / 2 * 2 * BLOCK_SIDE + block_rank(column) * 2 + block_rank(row) % 2;
}

// What the next bits mean.
typedef struct {
    uint8_t bits;  // of the code and its value; 0 if it takes `huffman_slow_entry`
    uint8_t back;  // 64 - bits
    int16_t bias;  // turns those bits into the value
    uint32_t move; // the offset in bytes of its row of `huffman_moves`
} HuffmanEntry;

typedef struct {
    HuffmanEntry fast[1 << HUFFMAN_FAST_BITS];
    int32_t code_ends[HUFFMAN_LONGEST + 1], symbol_offsets[HUFFMAN_LONGEST + 1]; // by length
    const uint8_t *symbols;
    int dc_move; // its row of `huffman_moves`, or 0 in a table of AC codes
} HuffmanTable;

// One for each run of zeros, the end of a block, an invalid code, and DC in each size of MCU.
enum {
    HUFFMAN_MOVE_END_OF_BLOCK = 16,
    HUFFMAN_MOVE_INVALID,
    HUFFMAN_MOVE_DC,
    HUFFMAN_MOVE_COUNT = HUFFMAN_MOVE_DC + 3
};

// By the kind of symbol and the place in the MCU: how many bytes further its value goes.
extern int16_t huffman_moves[HUFFMAN_MOVE_COUNT][MCU_MAX_SLOTS * BLOCK_AREA];

static inline int mcu_slots(int block_count) {
    return block_count == 1 ? 1 : block_count <= 4 ? 4 : MCU_MAX_SLOTS;
}

// `counts` has the number of codes of each length from 1 on. `symbols` must outlive the table. False for what
// libjpeg refuses.
bool huffman_build(HuffmanTable *table, const uint8_t *counts, const uint8_t *symbols, bool is_dc,
                   int block_count);

HuffmanEntry huffman_slow_entry(const HuffmanTable *table, uint64_t bits);

typedef struct {
    const HuffmanTable *tables[MCU_MAX_SLOTS * BLOCK_AREA]; // for the symbol after each place
    uintptr_t place_mask;                                   // the size of an MCU in bytes, less one
    const uint8_t *data;                                    // without stuffed bytes
} HuffmanScan;

// Each list has a table for each block of an MCU.
void huffman_scan_init(HuffmanScan *scan, const HuffmanTable *const *dc, const HuffmanTable *const *ac,
                       int block_count);

typedef struct {
    uint64_t position; // in bits
    int16_t *place;    // in zeroed memory that starts at a multiple of MCU_ALIGNMENT
} HuffmanPoint;

typedef struct {
    HuffmanPoint *log; // where the lane is; the point after each burst is added behind it
    // It stops after the burst in which it reaches any of these.
    const HuffmanPoint *last_log;
    uint64_t end_position;
    const int16_t *end_place;
} HuffmanLane;

static inline bool huffman_has_stopped(const HuffmanLane *lane) {
    return (lane->log == lane->last_log) | (lane->log->position >= lane->end_position) |
           (lane->log->place >= lane->end_place);
}

// At least 57 bits are valid.
static ALWAYS_INLINE uint64_t huffman_load(const uint8_t *data, uint64_t position) {
    uint64_t bits;
    memcpy(&bits, data + position / 8, sizeof bits);
    return be64toh(bits) << position % 8;
}

static ALWAYS_INLINE const HuffmanTable *huffman_table_at(const HuffmanScan *scan, uintptr_t offset) {
    return *(const HuffmanTable *const *)((const char *)scan->tables + offset * (sizeof(void *) / 2));
}

static ALWAYS_INLINE int16_t *huffman_move(int16_t *place, uint32_t offset, const HuffmanEntry *entry) {
    return (int16_t *)((char *)place +
                       *(const int16_t *)((const char *)huffman_moves + (offset + entry->move)));
}

// Passes over one symbol, and writes nothing.
static inline void huffman_skip(const HuffmanScan *scan, HuffmanPoint *point) {
    uintptr_t offset = (uintptr_t)point->place & scan->place_mask;
    const HuffmanTable *table = huffman_table_at(scan, offset);
    uint64_t bits = huffman_load(scan->data, point->position);
    HuffmanEntry entry = table->fast[bits >> (64 - HUFFMAN_FAST_BITS)];
    if (!entry.bits)
        entry = huffman_slow_entry(table, bits);
    *point = (HuffmanPoint){point->position + entry.bits, huffman_move(point->place, offset, &entry)};
}
