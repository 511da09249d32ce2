#include "daemon/verdict.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"

const char *const bound_names[BOUND_COUNT] = {"starting", "storage", "cpu", "transport", "trainer"};

// A side that waits for more than this share of the time is not the one that limits.
#define IDLE_SHARE 0.1
#define CLIENT_WAIT_SHARE 0.5
// Of the workers' time.
#define STORAGE_SHARE 0.25

enum { FEWEST_SNAPSHOTS = 3 };

static const Snapshot *snapshot_at(const History *history, int64_t age) {
    return &history->recent[(history->count - 1 - age) % COUNT_OF(history->recent)];
}

static double rate_between(const Snapshot *then, const Snapshot *now) {
    return (double)(now->stats.samples - then->stats.samples) /
           clock_seconds(max64(now->time_ns - then->time_ns, 1));
}

// Whether it had work all the while, and finished none.
static bool stood_still(const Stats *then, const Stats *now) {
    return now->idle_ns == then->idle_ns && stats_cpu_ns(now) == stats_cpu_ns(then);
}

void history_add(History *history, const Snapshot *snapshot) {
    if (history->count > 0) {
        const Snapshot *last = snapshot_at(history, 0);
        history->rates[history->count % HISTORY_SECONDS] = (float)rate_between(last, snapshot);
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

static void blame_workers(Verdict *verdict, const Stats *then, const Stats *now) {
    static const char *const advice[STAGE_COUNT] = {
        "Give the daemon more CPUs or threads, or pack small files into large shards.",
        "Give the daemon more CPUs or threads, add a `cache`, or store smaller images.",
        "Give the daemon more CPUs or threads, or use cheaper transforms, such as `antialias: false`.",
        "Give the daemon more CPUs or threads, or send a narrower type, such as bfloat16 or uint8.",
    };
    double working = (double)(stats_cpu_ns(now) - stats_cpu_ns(then)),
           waiting = (double)(now->read_wait_ns - then->read_wait_ns);
    // When no task at all has ended, reads are hanging.
    if (waiting >= STORAGE_SHARE * (working + waiting)) {
        verdict->bound = BOUND_STORAGE;
        verdict->advice = "Move the data to faster storage, or raise `threads` for more reads at once.";
        return;
    }
    int dearest = 0;
    for (int stage = 1; stage < STAGE_COUNT; stage++)
        if (now->stage_ns[stage] - then->stage_ns[stage] > now->stage_ns[dearest] - then->stage_ns[dearest])
            dearest = stage;
    verdict->bound = BOUND_CPU;
    verdict->stage = stage_names[dearest];
    verdict->advice = advice[dearest];
}

Verdict verdict_of(const History *history, bool shared_memory) {
    Verdict verdict = {BOUND_STARTING, .stage = "", .advice = "Look again in a few seconds."};
    if (history->count < FEWEST_SNAPSHOTS)
        return verdict;
    const Snapshot *now = snapshot_at(history, 0),
                   *then = snapshot_at(history, min64(history->count - 1, VERDICT_SECONDS));
    double span = (double)(now->time_ns - then->time_ns);
    verdict.samples_per_second = rate_between(then, now);
    verdict.client_wait_share =
        fmin((double)(now->stats.client_wait_ns - then->stats.client_wait_ns) / span, 1);
    verdict.daemon_wait_share = (double)(now->stats.idle_ns - then->stats.idle_ns) / span;
    if (verdict.daemon_wait_share < IDLE_SHARE) {
        blame_workers(&verdict, &then->stats, &now->stats);
    } else if (verdict.client_wait_share > CLIENT_WAIT_SHARE) { // both wait, so it is what lies between them
        verdict.bound = BOUND_TRANSPORT;
        verdict.advice = shared_memory ? "Use larger batches: handing one over takes longer than making it."
                                       : "Run the daemon on the trainer's host for shared memory, or send "
                                         "uint8 and normalize on the device.";
    } else {
        verdict.bound = BOUND_TRAINER;
        verdict.advice = "Nothing to do here: the input keeps up.";
    }
    return verdict;
}

Text verdict_text(const char *bound, const char *stage) {
    Text text = {0};
    if (strcmp(bound, bound_names[BOUND_STARTING]) == 0)
        text_append(&text, "Starting");
    else if (stage[0])
        text_append(&text, "Bound by %s (%s)", bound, stage);
    else
        text_append(&text, "Bound by %s", bound);
    return text;
}
