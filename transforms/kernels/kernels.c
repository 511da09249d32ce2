#include "transforms/kernels/kernels.h"

const char *const cpu_level_names[] = {"auto", "scalar", "avx2", "avx512", "neon", NULL};

static CpuLevel selected = CPU_SCALAR;

static CpuLevel best_level(void) {
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
        return CPU_AVX512;
    return __builtin_cpu_supports("avx2") ? CPU_AVX2 : CPU_SCALAR;
#elif defined(__aarch64__)
    return CPU_NEON;
#else
    return CPU_SCALAR;
#endif
}

bool kernels_select(CpuLevel level) {
    CpuLevel best = best_level();
    if (level == CPU_AUTO)
        level = best;
    if (level != best && level != CPU_SCALAR && !(level == CPU_AVX2 && best == CPU_AVX512))
        return false;
    selected = level;
    kernels = kernels_plain;
#if defined(__x86_64__)
    if (level >= CPU_AVX2) {
        kernels_add_avx2(&kernels);
        jpeg_kernels_add_avx2(&kernels.jpeg);
        color_kernels_add_avx2(&kernels.color);
    }
    if (level == CPU_AVX512)
        kernels_add_avx512(&kernels);
#elif defined(__aarch64__)
    if (level == CPU_NEON) {
        kernels_add_neon(&kernels);
        jpeg_kernels_add_neon(&kernels.jpeg);
    }
#endif
    return true;
}

CpuLevel kernels_level(void) {
    return selected;
}

void kernels_pick_masks(uint8_t masks[PICK_MAX_STRIDE][16], int stride, int width) {
    for (int byte = 0; byte < 16; byte++) {
        int within = byte & (width - 1), source = (byte - within) * stride + within;
        for (int vector = 0; vector < PICK_MAX_STRIDE; vector++)
            masks[vector][byte] = source / 16 == vector ? source % 16 : 0x80;
    }
}
