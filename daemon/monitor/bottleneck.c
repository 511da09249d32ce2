#include "daemon/monitor/bottleneck.h"

#include <math.h>
#include <string.h>

const char *const bound_names[BOUND_COUNT] = {[BOUND_STARTING] = "starting",
                                              [BOUND_STORAGE] = "storage",
                                              [BOUND_CPU] = "cpu",
                                              [BOUND_TRANSPORT] = "transport",
                                              [BOUND_TRAINER] = "trainer"};

// A side that waits for more than this share of the time is not the one that limits.
#define IDLE_SHARE 0.1
#define CLIENT_WAIT_SHARE 0.5
// Of the workers' time.
#define STORAGE_SHARE 0.25

enum { MIN_SNAPSHOTS = 3 };

static bool may_hang_in_python(const Session *session) {
    const Pipeline *pipeline = stream_plan(session->stream)->pipeline;
    return pipeline->fields.python && pool_stall(session->service->pool, pipeline->name).reads == 0;
}

static void blame_workers(Bottleneck *bottleneck, const Session *session, const Stats *then,
                          const Stats *now) {
    static const char *const advice[STAGE_COUNT] = {
        [STAGE_READ] = "Give the daemon more CPUs or threads, or pack small files into large shards.",
        [STAGE_DECODE] = "Give the daemon more CPUs or threads, add a `cache`, or store smaller images.",
        [STAGE_TRANSFORM] =
            "Give the daemon more CPUs or threads, or use cheaper transforms, such as `antialias: false`.",
        [STAGE_LAYOUT] =
            "Give the daemon more CPUs or threads, or send a narrower type, such as bfloat16 or uint8.",
        [STAGE_PYTHON] = "Give the daemon more CPUs or Python workers, or put your functions after the crop.",
    };
    double working = (double)(stats_cpu_ns(now) - stats_cpu_ns(then)),
           waiting = (double)(now->read_wait_ns - then->read_wait_ns);
    if ((double)(now->python_wait_ns - then->python_wait_ns) > working + waiting ||
        (working + waiting == 0 && may_hang_in_python(session))) {
        bottleneck->bound = BOUND_CPU;
        bottleneck->stage = stage_names[STAGE_PYTHON];
        bottleneck->advice = "The threads mostly wait for your functions. Find out what those wait for, or "
                             "raise `threads` and the Python `workers`.";
        return;
    }
    // When no task at all has ended, reads are hanging.
    if (waiting >= STORAGE_SHARE * (working + waiting)) {
        bottleneck->bound = BOUND_STORAGE;
        bottleneck->advice = "Move the data to faster storage, or raise `threads` for more reads at once.";
        return;
    }
    int slowest = 0;
    for (int stage = 1; stage < STAGE_COUNT; stage++)
        if (now->stage_ns[stage] - then->stage_ns[stage] > now->stage_ns[slowest] - then->stage_ns[slowest])
            slowest = stage;
    bottleneck->bound = BOUND_CPU;
    bottleneck->stage = stage_names[slowest];
    bottleneck->advice = advice[slowest];
}

static bool copies_most_batches(const Stats *then, const Stats *now) {
    return 2 * (now->client_copies - then->client_copies) > now->batches - then->batches;
}

Bottleneck bottleneck_of(const Session *session) {
    const History *history = &session->history;
    Bottleneck bottleneck = {.bound = BOUND_STARTING, .stage = "", .advice = "Look again in a few seconds."};
    if (history->count < MIN_SNAPSHOTS)
        return bottleneck;
    const Snapshot *now = history_snapshot(history, 0),
                   *then = history_snapshot(history, min64(history->count - 1, SNAPSHOT_SECONDS));
    double span = (double)(now->time_ns - then->time_ns);
    bottleneck.samples_per_second = history_rate_between(then, now);
    bottleneck.client_wait_share =
        fmin((double)(now->stats.client_wait_ns - then->stats.client_wait_ns) / span, 1);
    bottleneck.daemon_wait_share = (double)(now->stats.idle_ns - then->stats.idle_ns) / span;
    if (bottleneck.daemon_wait_share < IDLE_SHARE) {
        blame_workers(&bottleneck, session, &then->stats, &now->stats);
    } else if (bottleneck.client_wait_share > IDLE_SHARE && copies_most_batches(&then->stats, &now->stats)) {
        bottleneck.bound = BOUND_TRANSPORT;
        bottleneck.advice =
            "The trainer holds on to earlier batches, so new ones are copied and none is made "
            "ahead. Let go of them, or copy the part that you keep.";
    } else if (bottleneck.client_wait_share >
               CLIENT_WAIT_SHARE) { // both wait, so it is what lies between them
        bottleneck.bound = BOUND_TRANSPORT;
        bottleneck.advice = session->shared_memory
                                ? "Use larger batches: handing one over takes longer than making it."
                                : "Run the daemon on the trainer's host for shared memory, or send "
                                  "uint8 and normalize on the device.";
    } else {
        bottleneck.bound = BOUND_TRAINER;
        bottleneck.advice = "Nothing to do here: the input keeps up.";
    }
    return bottleneck;
}

Text bottleneck_text(const char *bound, const char *stage) {
    Text text = {0};
    if (strcmp(bound, bound_names[BOUND_STARTING]) == 0)
        text_append(&text, "Starting");
    else if (stage[0])
        text_append(&text, "Bound by %s (%s)", bound, stage);
    else
        text_append(&text, "Bound by %s", bound);
    return text;
}
