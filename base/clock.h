#pragma once

#include <time.h>

#include "base/common.h"

#define NS_PER_MS ((int64_t)1000000)
#define NS_PER_SECOND ((int64_t)1000000000)

static inline int64_t clock_timespec_ns(struct timespec time) {
    return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

static inline int64_t clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return clock_timespec_ns(now);
}

static inline int64_t clock_now(void) {
    return clock_ns(CLOCK_MONOTONIC);
}

static inline double clock_seconds(int64_t ns) {
    return (double)ns / NS_PER_SECOND;
}

// This thread's CPU time. The kernel's clock costs a system call, and a sample reads it seven times, so
// short stretches are taken to be all CPU.
int64_t clock_thread_cpu(void);
