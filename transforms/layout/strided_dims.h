// Nested loops, each with a count and a stride for some counters. view.h says what they count.
#pragma once

#include "base/common.h"

enum { MAX_DIMS = 80 };

typedef struct {
    int64_t offset, channel, index;
} Counters;

typedef struct {
    int64_t size;
    Counters stride;
} StridedDim;

static inline Counters counters_add(Counters base, Counters stride, int64_t times) {
    return (Counters){base.offset + stride.offset * times, base.channel + stride.channel * times,
                      base.index + stride.index * times};
}

static inline Counters counters_scale(Counters stride, int64_t times) {
    return counters_add((Counters){0}, stride, times);
}

// Drops dims of size 1 and joins neighbours that count as one. Returns the new count.
int dims_simplify(StridedDim *dims, int count);

// Counts through some dims.
typedef struct {
    const StridedDim *dims;
    int count;
    int64_t values[MAX_DIMS];
    Counters at;
} Odometer;

void odometer_start(Odometer *odometer, const StridedDim *dims, int count, Counters origin, int64_t position);
void odometer_advance(Odometer *odometer);
int64_t dims_product(const StridedDim *dims, int count);
