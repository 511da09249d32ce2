// One thread's working memory for one sample at a time, counted against the budget.
#pragma once

#include "base/budget.h"

// Every allocation has this many spare bytes at its end, so kernels can use whole vectors on a last row.
enum { SCRATCH_SLACK = 64 };

typedef struct {
    Budget *budget;
    uint8_t *block; // kept between samples, so the usual sample causes no page fault
    int64_t capacity, used;
    struct ScratchExtra *extras; // what did not fit the block
    int64_t extra_bytes;
    bool is_optional; // fails at once when the budget is short
} Scratch;

// Aligned to 64 bytes, not zeroed, valid until the next reset.
void *scratch_alloc(Scratch *scratch, int64_t bytes, Error *error);

// Counts memory that a library allocates by itself, until the next reset.
bool scratch_charge(Scratch *scratch, int64_t bytes, Error *error);

void scratch_reset(Scratch *scratch);

// Gives everything back. The scratch can be used again.
void scratch_destroy(Scratch *scratch);
