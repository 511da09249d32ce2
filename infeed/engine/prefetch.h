// Tells a remote store what a stream will read next, in ranges as large as its order allows.
// It leaves out what the decoded cache holds.
#pragma once

#include "infeed/engine/plan.h"

typedef struct {
    const Plan *plan;  // NULL if the files are local
    uint64_t *reached; // for each source and partition, counting its places over all epochs
} Prefetcher;

// Refuses a stream whose windows do not fit the cache, when its oldest step is that far behind its latest.
bool prefetch_init(Prefetcher *prefetch, const Plan *plan, int steps_ahead, Error *error);
void prefetch_destroy(Prefetcher *prefetch);

// For one thread at a time. Never waits for the network.
void prefetch_step(Prefetcher *prefetch, uint64_t step);
