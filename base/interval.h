// The least and the greatest of some numbers.
#pragma once

#include <math.h>

typedef struct {
    double low, high;
} Interval;

#define INTERVAL_EMPTY ((Interval){INFINITY, -INFINITY})

static inline void interval_join(Interval *interval, Interval other) {
    *interval = (Interval){fmin(interval->low, other.low), fmax(interval->high, other.high)};
}

static inline void interval_widen(Interval *interval, double value) {
    interval_join(interval, (Interval){value, value});
}
