// The greatest common divisor.
#pragma once

#include "base/common.h"

static inline uint64_t gcd64(uint64_t a, uint64_t b) {
    while (b != 0) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}
