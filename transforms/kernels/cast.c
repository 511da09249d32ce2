#include "transforms/kernels/cast.h"

#include <math.h>

#include "transforms/kernels/kernels.h"

static float from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static float from_float16(uint16_t half) {
    uint32_t sign = (uint32_t)(half & 0x8000) << 16, magnitude = (uint32_t)(half & 0x7FFF) << 13;
    if ((half & 0x7C00) == 0x7C00)
        return from_bits(sign | 0x7F800000 | magnitude);
    return from_bits(sign | cast_float_bits(from_bits(magnitude) * 0x1p112F));
}

static uint16_t to_float16(double value) {
    uint16_t sign = signbit(value) ? 0x8000 : 0;
    if (isnan(value))
        return sign | 0x7E00;
    if (fabs(value) >= 65520)
        return sign | 0x7C00;
    int exponent = fabs(value) < 0x1p-14 ? -14 : ilogb(value);
    // A mantissa that rounds up to 2048 carries into the exponent by itself.
    return sign | (((exponent + 14) << 10) + (int)lrint(ldexp(fabs(value), 10 - exponent)));
}

static int64_t saturate(double value, int64_t low, int64_t high) {
    if (isnan(value))
        return 0;
    if (value <= (double)low)
        return low;
    return value >= (double)high ? high : (int64_t)value;
}

// NOLINTBEGIN(bugprone-signed-char-misuse): int8 is a number here
#define CONVERT(Out, In, expression)         \
    for (int64_t i = 0; i < count; i++) {    \
        In x = ((const In *)in)[i];          \
        ((Out *)out)[i] = (Out)(expression); \
    }                                        \
    break

#define CONVERT_FROM_INTEGER(Out)   \
    switch (from) {                 \
    case DTYPE_BOOL:                \
        CONVERT(Out, uint8_t, !!x); \
    case DTYPE_UINT8:               \
        CONVERT(Out, uint8_t, x);   \
    case DTYPE_INT8:                \
        CONVERT(Out, int8_t, x);    \
    case DTYPE_UINT16:              \
        CONVERT(Out, uint16_t, x);  \
    case DTYPE_INT16:               \
        CONVERT(Out, int16_t, x);   \
    case DTYPE_INT32:               \
        CONVERT(Out, int32_t, x);   \
    default:                        \
        CONVERT(Out, int64_t, x);   \
    }

static void to_float32(void *restrict out, const void *restrict in, DType from, int64_t count) {
    switch (from) {
    case DTYPE_FLOAT16:
        CONVERT(float, uint16_t, from_float16(x));
    case DTYPE_BFLOAT16:
        CONVERT(float, uint16_t, from_bits((uint32_t)x << 16));
    case DTYPE_FLOAT64:
        CONVERT(float, double, x);
    default:
        CONVERT_FROM_INTEGER(float)
    }
}

static void to_int64(void *restrict out, const void *restrict in, DType from, int64_t count) {
    CONVERT_FROM_INTEGER(int64_t)
}

static void float32_to_float64(double *restrict out, const float *restrict in, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        out[i] = in[i];
}

static void from_int64(void *restrict out, DType to, const void *restrict in, int64_t count) {
    switch (to) {
    case DTYPE_BOOL:
        CONVERT(uint8_t, int64_t, x != 0);
    case DTYPE_UINT8:
    case DTYPE_INT8:
        CONVERT(uint8_t, int64_t, x);
    case DTYPE_UINT16:
    case DTYPE_INT16:
        CONVERT(uint16_t, int64_t, x);
    case DTYPE_INT32:
        CONVERT(uint32_t, int64_t, x);
    default:
        CONVERT(double, int64_t, x);
    }
}

static void from_float64(void *restrict out, DType to, const void *restrict in, int64_t count) {
    switch (to) {
    case DTYPE_BOOL:
        CONVERT(uint8_t, double, x != 0);
    case DTYPE_UINT8:
        CONVERT(uint8_t, double, saturate(x, 0, UINT8_MAX));
    case DTYPE_INT8:
        CONVERT(int8_t, double, saturate(x, INT8_MIN, INT8_MAX));
    case DTYPE_UINT16:
        CONVERT(uint16_t, double, saturate(x, 0, UINT16_MAX));
    case DTYPE_INT16:
        CONVERT(int16_t, double, saturate(x, INT16_MIN, INT16_MAX));
    case DTYPE_INT32:
        CONVERT(int32_t, double, saturate(x, INT32_MIN, INT32_MAX));
    case DTYPE_INT64:
        CONVERT(int64_t, double, saturate(x, INT64_MIN, INT64_MAX));
    default:
        CONVERT(uint16_t, double, to_float16(x));
    }
}
// NOLINTEND(bugprone-signed-char-misuse)

// The type that a conversion without a loop of its own passes through.
static DType halfway(DType to, DType from) {
    if (to == DTYPE_BFLOAT16 || from == DTYPE_FLOAT16 || from == DTYPE_BFLOAT16)
        return DTYPE_FLOAT32;
    return from == DTYPE_FLOAT32 || from == DTYPE_INT64 ? DTYPE_FLOAT64 : DTYPE_INT64;
}

void cast_elements(void *out, DType to, const void *in, DType from, int64_t count) {
    if (to == from) {
        memcpy(out, in, count * dtype_size(to));
    } else if (to == DTYPE_FLOAT32) {
        to_float32(out, in, from, count);
    } else if (to == DTYPE_INT64 && !dtype_is_float(from)) {
        to_int64(out, in, from, count);
    } else if (from == DTYPE_FLOAT32 && to == DTYPE_BFLOAT16) {
        kernels.to_bfloat16(out, in, count);
    } else if (from == DTYPE_FLOAT32 && to == DTYPE_FLOAT64) {
        float32_to_float64(out, in, count);
    } else if (from == DTYPE_INT64 && (!dtype_is_float(to) || to == DTYPE_FLOAT64)) {
        from_int64(out, to, in, count);
    } else if (from == DTYPE_FLOAT64 && to != DTYPE_BFLOAT16) {
        from_float64(out, to, in, count);
    } else {
        enum { PIECE = 256 };
        union {
            int64_t ints[PIECE];
            float floats[PIECE];
            double doubles[PIECE];
        } between;
        for (int64_t done = 0; done < count; done += PIECE) {
            int64_t piece = min64(PIECE, count - done);
            cast_elements(&between, halfway(to, from), (const char *)in + done * dtype_size(from), from,
                          piece);
            cast_elements((char *)out + done * dtype_size(to), to, &between, halfway(to, from), piece);
        }
    }
}

void cast_fill(void *out, DType dtype, double value, int64_t count) {
    int width = dtype_size(dtype);
    if (value == 0 && !signbit(value)) {
        memset(out, 0, count * width);
        return;
    }
    cast_elements(out, dtype, &value, DTYPE_FLOAT64, 1);
    for (int64_t done = 1; done < count; done *= 2)
        memcpy((char *)out + done * width, out, min64(done, count - done) * width);
}

static void cast_one(void *out, DType to, const void *element, DType from) {
    int64_t aligned[1];
    cast_elements(out, to, memcpy(aligned, element, dtype_size(from)), from, 1);
}

double cast_to_double(const void *element, DType dtype) {
    double value;
    cast_one(&value, DTYPE_FLOAT64, element, dtype);
    return value;
}

int64_t cast_to_int64(const void *element, DType dtype) {
    int64_t value;
    cast_one(&value, DTYPE_INT64, element, dtype);
    return value;
}
