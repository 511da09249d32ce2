// Conversions between element types. They agree with NumPy and ml_dtypes, except that a float beyond an
// integer's range saturates and a NaN becomes 0.
#pragma once

#include <string.h>

#include "transforms/tensor.h"

// Both arrays are aligned for their types, and they do not overlap.
void cast_elements(void *out, DType to, const void *in, DType from, int64_t count);

// One element, which need not be aligned.
double cast_to_double(const void *element, DType dtype);
int64_t cast_to_int64(const void *element, DType dtype);

void cast_fill(void *out, DType dtype, double value, int64_t count);

static inline uint32_t cast_float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

// To nearest, ties to even, subnormals kept.
static inline uint16_t cast_to_bfloat16(float value) {
    uint32_t bits = cast_float_bits(value);
    return (bits & 0x7FFFFFFF) > 0x7F800000 ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}
