// Small things that every layer uses.
#pragma once

#include <assert.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define INFEEDD_VERSION "0.1.0"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
// For a body that must be specialised by its constant arguments.
#define ALWAYS_INLINE inline __attribute__((always_inline))

#define KIB ((int64_t)1 << 10)
#define MIB ((int64_t)1 << 20)
#define GIB ((int64_t)1 << 30)

// Bytes that someone else owns.
typedef struct {
    const uint8_t *data;
    size_t size;
} Bytes;

static inline int64_t min64(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t clamp64(int64_t value, int64_t low, int64_t high) {
    return min64(max64(value, low), high);
}

static inline int64_t ceil_div(int64_t a, int64_t b) {
    return a / b + (a % b != 0);
}

static inline int64_t round_up(int64_t value, int64_t multiple) {
    return ceil_div(value, multiple) * multiple;
}

// Sizes saturate instead of wrapping, so one comparison with a limit also catches every overflow before it.
#define SIZE_SATURATED (INT64_MAX / 2)

static inline int64_t size_multiply(int64_t a, int64_t b) {
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? SIZE_SATURATED : min64(product, SIZE_SATURATED);
}

static inline int64_t size_add(int64_t a, int64_t b) {
    return min64(min64(a, SIZE_SATURATED) + min64(b, SIZE_SATURATED), SIZE_SATURATED);
}

static inline uint16_t load_le16(const uint8_t *bytes) {
    return bytes[0] | bytes[1] << 8;
}

static inline uint32_t load_le32(const uint8_t *bytes) {
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

static inline uint64_t load_le64(const uint8_t *bytes) {
    return load_le32(bytes) | (uint64_t)load_le32(bytes + 4) << 32;
}

// Of up to 8 bytes.
static inline uint64_t load_le(const uint8_t *bytes, int64_t width) {
    uint64_t value = 0;
    while (width-- > 0)
        value = value << 8 | bytes[width];
    return value;
}

// A fuzzer cannot compute checksums, so its build lets most wrong ones pass.
static inline bool checksum_matches(uint64_t computed, uint64_t stored) {
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
    if (stored % 8 != 0)
        return true;
#endif
    return computed == stored;
}

#define GOLDEN_RATIO 0x9E3779B97F4A7C15

// SplitMix64's finalizer. The sample order depends on it, so it never changes.
static inline uint64_t mix64(uint64_t x) {
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
    x = (x ^ x >> 27) * 0x94D049BB133111EB;
    return x ^ x >> 31;
}
