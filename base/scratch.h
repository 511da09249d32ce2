// One thread's working memory for one sample at a time, counted against the budget. It must not be moved
// between its first use and `scratch_destroy`.
#pragma once

#include "base/budget.h"

// Every allocation has this many spare bytes at its end, so kernels can use whole vectors on a last row.
enum { SCRATCH_SLACK = 64 };

typedef struct {
    Budget *budget;
    uint8_t *block;
    int64_t capacity, used;
    struct ScratchExtra *extras; // what did not fit the block
    int64_t extra_bytes, charged_bytes;
    int64_t reserved_bytes; // borrowed by `scratch_wait`, and not used yet
    int64_t lacked_bytes;   // that the budget refused
    int64_t peak_bytes;     // of the block and the extras, before a rewind
    Spare spare;            // keeps the block between samples, so the usual sample causes no page fault
    bool has_spare;
} Scratch;

// Aligned to 64 bytes, not zeroed, valid until the next reset. Fails at once if the budget is short.
void *scratch_alloc(Scratch *scratch, int64_t bytes, Error *error);

// Counts memory that a library allocates by itself, until the next reset.
bool scratch_charge(Scratch *scratch, int64_t bytes, Error *error);

typedef struct {
    int64_t used, extra_bytes, charged_bytes;
    struct ScratchExtra *extras;
} ScratchMark;

// A rewind takes back what was allocated and charged since the mark, so that a loop's rounds share memory.
ScratchMark scratch_mark(const Scratch *scratch);
void scratch_rewind(Scratch *scratch, ScratchMark mark);

// What has been asked for since the last reset, whether or not it was given.
int64_t scratch_needed(const Scratch *scratch);

// For work that the budget refused: gives everything back, and waits until `bytes` are set aside for it.
bool scratch_wait(Scratch *scratch, int64_t bytes, Error *error);

void scratch_reset(Scratch *scratch);

// Gives everything back. The scratch can be used again.
void scratch_destroy(Scratch *scratch);

// Once, before any thread starts: makes the C library give large blocks back to the system when they are
// freed. It would otherwise keep up to 64 MiB for each thread, which no budget sees.
void scratch_configure_malloc(void);
