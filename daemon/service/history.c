#include "daemon/service/history.h"

#include "base/clock.h"

const Snapshot *history_snapshot(const History *history, int64_t age) {
    return &history->recent[(history->count - 1 - age) % COUNT_OF(history->recent)];
}

double history_rate_between(const Snapshot *then, const Snapshot *now) {
    return (double)(now->stats.samples - then->stats.samples) /
           clock_seconds(max64(now->time_ns - then->time_ns, 1));
}

// Whether it had work all the while, and finished none.
static bool stood_still(const Stats *then, const Stats *now) {
    return now->idle_ns == then->idle_ns && stats_cpu_ns(now) == stats_cpu_ns(then);
}

void history_add(History *history, const Snapshot *snapshot) {
    if (history->count > 0) {
        const Snapshot *last = history_snapshot(history, 0);
        history->rates[history->count % HISTORY_SECONDS] = (float)history_rate_between(last, snapshot);
        history->still_seconds = stood_still(&last->stats, &snapshot->stats) ? history->still_seconds + 1 : 0;
    }
    history->recent[history->count++ % COUNT_OF(history->recent)] = *snapshot;
}

int history_length(const History *history) {
    return (int)clamp64(history->count - 1, 0, HISTORY_SECONDS);
}

double history_rate(const History *history, int age) {
    return history->rates[(history->count - 1 - age) % HISTORY_SECONDS];
}
