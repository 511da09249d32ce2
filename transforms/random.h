// Counter-based random numbers: a transform's draws depend on its key and the sample, and on nothing else.
#pragma once

#include "base/common.h"

// Which showing of which sample.
typedef struct {
    uint64_t seed, epoch, id, repeat;
} SampleKey;

typedef struct {
    SampleKey sample_key;
    uint64_t key; // from the transform's name and its occurrence in the list
    uint64_t draws;
} Random;

uint64_t random_bits(Random *random);

// In [low, high).
double random_uniform(Random *random, double low, double high);

double random_normal(Random *random);

// In [0, count).
int64_t random_below(Random *random, int64_t count);

// These use only arithmetic that IEEE 754 fixes, since libm's results differ between CPUs and versions.
double random_exp(double x);
double random_log(double x);
