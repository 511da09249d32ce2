#include "infeed/stats.h"

const char *const stage_names[STAGE_COUNT] = {"read", "decode", "transform", "layout"};

void stats_add(Stats *total, const Stats *more) {
    total->samples += more->samples;
    total->batches += more->batches;
    total->bad_samples += more->bad_samples;
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        total->stage_ns[stage] += more->stage_ns[stage];
    total->reads += more->reads;
    total->read_bytes += more->read_bytes;
    total->read_ns += more->read_ns;
    total->read_wait_ns += more->read_wait_ns;
}

int64_t stats_cpu_ns(const Stats *stats) {
    int64_t total = 0;
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        total += stats->stage_ns[stage];
    return total;
}
