// The second half of a pass: the steps that change elements, run on small chunks in output order.
#pragma once

#include "transforms/layout/view.h"

// The most elements in a chunk whose values or constants have to be stored.
enum { CHUNK_ELEMENTS = 1024 };

typedef struct {
    Step step;
    int number;          // among the view's steps, which is how padding names its step
    float *mean, *scale; // for a normalize step, one for each element
    int32_t *hot;        // for a one-hot step
} Stage;

// A step's per-channel constants are laid out element by element, as they fall in the output. The channel
// stays the same for `repeat` elements and runs through `period` values.
typedef struct {
    Stage stages[VIEW_MAX_STEPS];
    int stage_count;
    int64_t repeat, period;
    int32_t *channels; // [period]
    int64_t constant_count;
    bool has_cycles; // the only stage is one for `normalize_cycles`, so a chunk may have any length
    int64_t memory;
} Arithmetic;

bool arithmetic_plan(Arithmetic *arithmetic, const View *view, Error *error);
void arithmetic_destroy(Arithmetic *arithmetic);

typedef struct {
    int64_t count;
    int64_t constants; // where its constants start
    bool bypass_cache, has_cycles;
} Chunk;

// The chunk that starts at an element of the output, of at most `count` elements.
Chunk arithmetic_chunk(const Arithmetic *arithmetic, int64_t element, int64_t count);

// Any stage but a pad.
void arithmetic_run(const Stage *stage, void *out, const void *in, const Chunk *chunk);

Text arithmetic_describe(const Arithmetic *arithmetic);
