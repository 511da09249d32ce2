// AVX-512 in portable C, from SIMDe, so that its kernels can be checked on a CPU without it.
#pragma once

#include <immintrin.h>

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#include "base/common.h"

// What Debian 12's SIMDe lacks.
#define EMULATE_EACH(name, In, in_type, Out, out_type) \
    static inline Out name(In vector) {                \
        in_type in[16];                                \
        out_type out[16];                              \
        Out result;                                    \
        memcpy(in, &vector, sizeof in);                \
        for (int i = 0; i < 16; i++)                   \
            out[i] = (out_type)in[i];                  \
        memcpy(&result, out, sizeof out);              \
        return result;                                 \
    }

EMULATE_EACH(emulated_cvtepu8_epi32, __m128i, uint8_t, simde__m512i, int32_t)
EMULATE_EACH(emulated_cvtepi32_ps, simde__m512i, int32_t, simde__m512, float)

static inline void emulated_stream_si512(void *address, simde__m512i vector) {
    assert((uintptr_t)address % 64 == 0);
    memcpy(address, &vector, sizeof vector);
}

static inline simde__m512i emulated_srai_epi32(simde__m512i vector, int bits) {
    int32_t lanes[16];
    memcpy(lanes, &vector, sizeof lanes);
    for (int i = 0; i < 16; i++)
        lanes[i] >>= bits;
    return simde_mm512_loadu_si512(lanes);
}

#undef _mm512_cvtepu8_epi32
#undef _mm512_cvtepi32_ps
#undef _mm512_stream_si512
#undef _mm512_srai_epi32
#undef _mm512_madd_epi16
#define _mm512_cvtepu8_epi32 emulated_cvtepu8_epi32
#define _mm512_cvtepi32_ps emulated_cvtepi32_ps
#define _mm512_stream_si512 emulated_stream_si512
#define _mm512_srai_epi32 emulated_srai_epi32
#define _mm512_madd_epi16 simde_mm512_madd_epi16
