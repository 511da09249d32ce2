// An index written in digits, each of which moves some counters. view.h says what they count.
#pragma once

#include "base/common.h"

enum { MAX_DIGITS = 80 };

typedef struct {
    int64_t offset, channel, index;
} Counters;

typedef struct {
    int64_t size;
    Counters stride;
} Digit;

static inline Counters counters_add(Counters base, Counters stride, int64_t times) {
    return (Counters){base.offset + stride.offset * times, base.channel + stride.channel * times,
                      base.index + stride.index * times};
}

static inline Counters counters_scale(Counters stride, int64_t times) {
    return counters_add((Counters){0}, stride, times);
}

// Drops digits of size 1 and joins neighbours that count as one. Returns the new count.
int digits_simplify(Digit *digits, int count);

// Counts through some digits.
typedef struct {
    const Digit *digits;
    int count;
    int64_t values[MAX_DIGITS];
    Counters at;
} Odometer;

void odometer_start(Odometer *odometer, const Digit *digits, int count, Counters origin, int64_t position);
void odometer_advance(Odometer *odometer);
int64_t digits_product(const Digit *digits, int count);
