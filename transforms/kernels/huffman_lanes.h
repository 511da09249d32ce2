// The body of the `huffman_lanes` kernel. It is scalar code, which gains much from a CPU level's shifts.
#pragma once

#include "transforms/kernels/huffman.h"

// The lowest bit of a load is set. How far it has moved up tells how many bits have been used.
static ALWAYS_INLINE uint64_t lanes_reload(const HuffmanScan *scan, uint64_t *position, uint64_t bits) {
    *position += __builtin_ctzll(bits);
    return huffman_load(scan->data, *position) | 1;
}

// Out of line, so that the loop keeps its registers.
static __attribute__((noinline)) void lanes_slow_symbol(const HuffmanScan *scan, HuffmanPoint *point) {
    uintptr_t offset = (uintptr_t)point->place & scan->place_mask;
    uint64_t bits = huffman_load(scan->data, point->position);
    HuffmanEntry entry = huffman_slow_entry(huffman_table_at(scan, offset), bits);
    point->place = huffman_move(point->place, offset, &entry);
    *point->place = (int16_t)((bits >> entry.back) + entry.bias);
    point->position += entry.bits;
}

static ALWAYS_INLINE void lanes_symbol(const HuffmanScan *scan, HuffmanPoint *point, uint64_t *bits,
                                       int16_t **place) {
    uintptr_t offset = (uintptr_t)*place & scan->place_mask;
    const HuffmanEntry *entry = &huffman_table_at(scan, offset)->fast[*bits >> (64 - HUFFMAN_FAST_BITS)];
    unsigned length = entry->bits;
    if (__builtin_expect(length == 0, false)) {
        *point = (HuffmanPoint){point->position + __builtin_ctzll(*bits), *place};
        lanes_slow_symbol(scan, point);
        *place = point->place;
        *bits = lanes_reload(scan, &point->position, 1);
        return;
    }
    *place = huffman_move(*place, offset, entry);
    **place = (int16_t)((*bits >> (entry->back & 63)) + entry->bias);
    *bits <<= length & 63;
}

#define EACH_LANE _Pragma("GCC unroll 8") for (int i = 0; i < count; i++)

static ALWAYS_INLINE void lanes_run_count(const HuffmanScan *scan, HuffmanLane *const *lanes, int count) {
    HuffmanPoint points[HUFFMAN_LANES];
    uint64_t bits[HUFFMAN_LANES];
    int16_t *places[HUFFMAN_LANES];
    EACH_LANE {
        points[i] = *lanes[i]->log;
        places[i] = points[i].place;
        bits[i] = lanes_reload(scan, &points[i].position, 1);
    }
    for (bool stops = false; !stops;) {
        _Pragma("GCC unroll 1") for (int load = 0; load < HUFFMAN_LOADS_PER_BURST; load++) {
            _Pragma("GCC unroll 8") for (int symbol = 0; symbol < HUFFMAN_SYMBOLS_PER_LOAD; symbol++)
                EACH_LANE lanes_symbol(scan, &points[i], &bits[i], &places[i]);
            EACH_LANE bits[i] = lanes_reload(scan, &points[i].position, bits[i]);
        }
        EACH_LANE {
            *++lanes[i]->log = (HuffmanPoint){points[i].position, places[i]};
            stops |= huffman_has_stopped(lanes[i]);
        }
    }
}

static ALWAYS_INLINE void lanes_run_any(const HuffmanScan *scan, HuffmanLane *const *lanes, int count) {
    static_assert(HUFFMAN_LANES == 4, "there is a case for each count");
    switch (count) {
    case 1:
        lanes_run_count(scan, lanes, 1);
        break;
    case 2:
        lanes_run_count(scan, lanes, 2);
        break;
    case 3:
        lanes_run_count(scan, lanes, 3);
        break;
    default:
        lanes_run_count(scan, lanes, 4);
    }
}
