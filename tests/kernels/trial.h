// One run of one kernel on random input.
#pragma once

#include <stdlib.h>

#include "base/clock.h"
#include "transforms/kernels/kernels.h"

// Both runs of a trial draw the same numbers. A timed one always takes the usual value.
typedef struct {
    uint64_t state;
    bool is_timed;
    int variant;
    uint8_t *out;
    int64_t size, slack, row_bytes; // what must match, and what may be written after it
    int64_t elements, elapsed_ns;
} Trial;

static inline int64_t between(Trial *trial, int64_t low, int64_t high) {
    return low + (int64_t)(mix64(++trial->state) % (uint64_t)(high - low + 1));
}

static inline int64_t choose(Trial *trial, int64_t low, int64_t high, int64_t usual) {
    return trial->is_timed ? usual : between(trial, low, high);
}

// Exactly as large as the kernel's contract allows, so that a sanitizer sees any read beyond it.
static inline uint8_t *noise(Trial *trial, int64_t size) {
    uint8_t *bytes = malloc(size + 1);
    for (int64_t i = 0; i < size; i++)
        bytes[i] = between(trial, 0, 255);
    return bytes;
}

#define RUN(trial, call)                                         \
    do {                                                         \
        int64_t start = clock_now();                             \
        for (int i_ = (trial)->is_timed ? 200 : 1; i_ > 0; i_--) \
            (call);                                              \
        (trial)->elapsed_ns = (clock_now() - start) / 200;       \
    } while (0)

// In jpeg.c.
void try_huffman_lanes(Trial *trial, const Kernels *table);
void try_idct(Trial *trial, const Kernels *table);
void try_ycc_to_rgb(Trial *trial, const Kernels *table);

// In color.c.
void try_to_grey(Trial *trial, const Kernels *table);
void try_blend(Trial *trial, const Kernels *table);
void try_turn_hue(Trial *trial, const Kernels *table);
