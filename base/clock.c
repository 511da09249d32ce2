#include "base/clock.h"

// Less than any disk takes, and than the scheduler gives another thread.
enum { TOO_SHORT_TO_SLEEP_NS = 30000 };

int64_t clock_thread_cpu(void) {
    static _Thread_local int64_t previous_wall, estimate;
    int64_t wall = clock_now(), elapsed = wall - previous_wall;
    previous_wall = wall;
    estimate = elapsed < TOO_SHORT_TO_SLEEP_NS ? estimate + elapsed
                                               : max64(estimate, clock_ns(CLOCK_THREAD_CPUTIME_ID));
    return estimate;
}
