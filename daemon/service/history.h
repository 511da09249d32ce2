// A stream's recent totals and rates.
#pragma once

#include "infeed/engine/stats.h"

// A stream's running totals at one moment.
typedef struct {
    int64_t time_ns;
    Stats stats;
} Snapshot;

// A snapshot is taken every second.
enum { SNAPSHOT_SECONDS = 10, HISTORY_SECONDS = 120 };

typedef struct {
    Snapshot recent[SNAPSHOT_SECONDS + 1];
    float rates[HISTORY_SECONDS]; // samples a second
    int64_t count;
    int64_t still_seconds; // for which it has had work, and finished none
} History;

void history_add(History *history, const Snapshot *snapshot);

// How many rates there are, and the one from that many seconds ago.
int history_length(const History *history);
double history_rate(const History *history, int age);

// The snapshot from that many seconds ago, at most SNAPSHOT_SECONDS.
const Snapshot *history_snapshot(const History *history, int64_t age);

// In samples a second.
double history_rate_between(const Snapshot *then, const Snapshot *now);
