#include "infeed/engine/stats.h"

#include "base/clock.h"

const char *const stage_names[STAGE_COUNT] = {"read", "decode", "transform", "layout", "python"};

const int64_t latency_limits_ms[LATENCY_BUCKETS - 1] = {1,   5,   10,   25,   50,   100,
                                                        250, 500, 1000, 2500, 5000, 10000};

void stats_add(Stats *total, const Stats *more) {
    for (size_t i = 0; i < sizeof(Stats) / sizeof(int64_t); i++)
        ((int64_t *)total)[i] += ((const int64_t *)more)[i];
}

void stats_add_latency(Stats *stats, int64_t ns) {
    int bucket = 0;
    while (bucket < LATENCY_BUCKETS - 1 && ns > latency_limits_ms[bucket] * NS_PER_MS)
        bucket++;
    stats->latencies[bucket]++;
    stats->latency_ns += ns;
}

int64_t stats_cpu_ns(const Stats *stats) {
    int64_t total = 0;
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        total += stats->stage_ns[stage];
    return total;
}
