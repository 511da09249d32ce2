// What a stream has done, and where the time went.
#pragma once

#include "base/common.h"

typedef enum { STAGE_READ, STAGE_DECODE, STAGE_TRANSFORM, STAGE_LAYOUT, STAGE_COUNT } WorkStage;

extern const char *const stage_names[STAGE_COUNT];

typedef struct {
    int64_t samples, batches, bad_samples;
    int64_t stage_ns[STAGE_COUNT]; // CPU time
    int64_t reads, read_bytes;
    int64_t read_ns;      // from each read's start to its end
    int64_t read_wait_ns; // that a worker had nothing to do but wait for storage
} Stats;

void stats_add(Stats *total, const Stats *more);
int64_t stats_cpu_ns(const Stats *stats);
