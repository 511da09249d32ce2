// What a stream has done, and where the time went.
#pragma once

#include "base/common.h"
#include "infeed/cache/cache_kind.h"
#include "infeed/dataset/mixture.h"
#include "transforms/codecs/image.h"

typedef enum { STAGE_READ, STAGE_DECODE, STAGE_TRANSFORM, STAGE_LAYOUT, STAGE_PYTHON, STAGE_COUNT } WorkStage;

extern const char *const stage_names[STAGE_COUNT];

// The last bucket has no limit.
enum { LATENCY_BUCKETS = 13 };
extern const int64_t latency_limits_ms[LATENCY_BUCKETS - 1];

// Nothing but sums of int64_t.
typedef struct {
    int64_t samples, batches, bad_samples;
    int64_t source_samples[MIXTURE_MAX_SOURCES];
    int64_t stage_ns[STAGE_COUNT]; // CPU time
    int64_t cache_hits[CACHE_KIND_COUNT];
    int64_t jpegs[JPEG_DECODER_COUNT];
    int64_t reads, read_bytes;
    int64_t read_ns;        // from each read's start to its end
    int64_t read_wait_ns;   // that a worker had nothing to do but wait for storage
    int64_t python_wait_ns; // for a Python function that used no CPU meanwhile, or for a free process
    int64_t idle_ns;        // with no batch in the making
    int64_t latency_ns, latencies[LATENCY_BUCKETS];
    int64_t client_wait_ns, client_copies, errors; // for the stream's owner to fill in
} Stats;

void stats_add(Stats *total, const Stats *more);
void stats_add_latency(Stats *stats, int64_t ns);
int64_t stats_cpu_ns(const Stats *stats);
