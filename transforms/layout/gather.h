// The first half of a pass: brings a tile of the input's elements into output order, in a buffer that
// stays in the cache.
//
// The output is a series of lines, each a fixed number of elements at a fixed stride in the input. Their
// offsets repeat, so one period of them is listed, and a tile is a stretch of that list.
#pragma once

#include "transforms/kernels/kernels.h"
#include "transforms/layout/view.h"

typedef enum {
    GATHER_RUNS,       // a line is contiguous
    GATHER_PICK,       // a line takes every nth element
    GATHER_TRANSPOSE,  // a line crosses many rows, and the lines near it take their neighbours
    GATHER_INTERLEAVE, // a line takes a short run from each of a few rows in turn
} GatherKind;

enum { INTERLEAVE_MAX_ROWS = 32 };

// Elements of a period that a pad step fills in.
typedef struct {
    int64_t first, end;
    int step;
} PadSpan;

typedef struct {
    int64_t first_line, first_window, first_span;
    bool is_contiguous; // the input can be used where it lies
} Tile;

typedef struct {
    GatherKind kind;
    int width; // of an element, in bytes
    int64_t line_length, line_stride;
    int32_t rows[INTERLEAVE_MAX_ROWS]; // where the rows of an interleaved line start, in bytes
    int64_t row_count, run_length;

    StridedDim outer[MAX_DIMS]; // counts the periods
    int outer_count;
    int64_t origin;

    int64_t line_count;
    int32_t *offsets; // of a period's lines, in bytes
    Window *windows;
    PadSpan *spans;
    int64_t span_count;
    Tile *tiles; // one more marks the end
    int64_t tile_count;

    int64_t buffer_bytes, memory;
} Gather;

bool gather_plan(Gather *gather, const View *view, Error *error);
void gather_destroy(Gather *gather);

// Whether `gather_tile` writes nothing but the tile's elements, so that its buffer may be the output.
static inline bool gather_is_exact(const Gather *gather) {
    return gather->kind == GATHER_INTERLEAVE;
}

// `period` is the input of the tile's period. Returns the tile's elements, in `buffer` or in the input.
const uint8_t *gather_tile(const Gather *gather, const Tile *tile, const uint8_t *period, uint8_t *buffer);

// A transpose reads too many rows at once for the CPU to see the pattern, and an interleave reads in bursts.
// So the next tile's input is fetched a little at a time while this tile's output is written.
enum { PREFETCH_MAX_LINES = 128 };

typedef struct {
    const uint8_t *row;
    int64_t row_stride, rows_left;
    int32_t lines[PREFETCH_MAX_LINES]; // the cache lines of one row
    int line_count, next_line;
    int64_t share; // lines for every 1,024 elements of output
} Prefetch;

// `is_large` says that the block does not stay in the cache.
void gather_prefetch_start(Prefetch *prefetch, const Gather *gather, const Tile *tile, const uint8_t *period,
                           bool is_large);

static inline void gather_prefetch(Prefetch *prefetch, int64_t elements) {
    for (int64_t count = (elements * prefetch->share + 1023) / 1024; count > 0 && prefetch->rows_left > 0;
         count--) {
        __builtin_prefetch(prefetch->row + prefetch->lines[prefetch->next_line], 0, 2);
        if (++prefetch->next_line == prefetch->line_count) {
            prefetch->next_line = 0;
            prefetch->row += --prefetch->rows_left ? prefetch->row_stride : 0;
        }
    }
}

// "transpose x8, lines of 128"
Text gather_describe(const Gather *gather);
