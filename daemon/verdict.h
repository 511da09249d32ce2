// What holds a stream back, from who has lately been waiting for whom.
#pragma once

#include "base/text.h"
#include "infeed/stats.h"

// A stream's running totals at one moment.
typedef struct {
    int64_t time_ns;
    Stats stats;
} Snapshot;

// A snapshot is taken every second.
enum { VERDICT_SECONDS = 10, HISTORY_SECONDS = 120 };

typedef struct {
    Snapshot recent[VERDICT_SECONDS + 1];
    float rates[HISTORY_SECONDS]; // samples a second
    int64_t count;
    int64_t still_seconds; // for which it has had work, and finished none
} History;

void history_add(History *history, const Snapshot *snapshot);

// How many rates there are, and the one from that many seconds ago.
int history_length(const History *history);
double history_rate(const History *history, int age);

typedef enum { BOUND_STARTING, BOUND_STORAGE, BOUND_CPU, BOUND_TRANSPORT, BOUND_TRAINER, BOUND_COUNT } Bound;

extern const char *const bound_names[BOUND_COUNT];

typedef struct {
    Bound bound;
    const char *stage; // empty unless it is bound by the CPU
    const char *advice;
    double samples_per_second, client_wait_share, daemon_wait_share;
} Verdict;

Verdict verdict_of(const History *history, bool shared_memory);

// "Bound by cpu (decode)"
Text verdict_text(const char *bound, const char *stage);
