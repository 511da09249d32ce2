// One pass over a block: every tensor transform of a field, from its samples to the outgoing buffer.
#pragma once

#include "transforms/layout/arithmetic.h"
#include "transforms/layout/gather.h"

typedef struct {
    Gather gather;
    Arithmetic arithmetic;
    DType dtype;
    int64_t elements;
    int64_t rows, row_stride;
    bool mixes_rows;
    bool is_identity;
    bool bypass_cache;
    int64_t tile_count;    // tiles can run in any order, on any threads
    int64_t scratch_bytes; // for each thread
    int64_t memory;
} Pass;

// The pass does not need the view afterwards.
bool pass_plan(Pass *pass, const View *view, Error *error);
void pass_destroy(Pass *pass);

typedef struct {
    uint8_t *out;
    const uint8_t *in; // has KERNEL_SLACK
    const bool *valid; // a flag for each row, or NULL for all
    double fill;       // for the other rows
} PassData;

// Writes every byte of these tiles. `scratch` is aligned to 64 bytes.
void pass_run(const Pass *pass, const PassData *data, int64_t first_tile, int64_t end_tile, uint8_t *scratch);

Text pass_describe(const Pass *pass);
