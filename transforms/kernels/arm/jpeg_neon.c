// The Huffman lanes have no version here: they are scalar code, and plain C already has the right shifts.
#include <arm_neon.h>

#include "transforms/kernels/jpeg.h"

static ALWAYS_INLINE int32x4_t weigh_half(const int16x8_t *lines, const int16_t *weights, bool is_high) {
    int32x4_t sum = vdupq_n_s32(0);
    for (int i = 0; i < 4; i++)
        sum = vmlal_n_s16(sum, is_high ? vget_high_s16(lines[i]) : vget_low_s16(lines[i]), weights[i]);
    return sum;
}

static ALWAYS_INLINE int16x8_t narrow(int32x4_t low, int32x4_t high, int shift) {
    int32x4_t right = vdupq_n_s32(-shift);
    return vcombine_s16(vqmovn_s32(vrshlq_s32(low, right)), vqmovn_s32(vrshlq_s32(high, right)));
}

static ALWAYS_INLINE void transpose(int16x8_t *lines) {
    for (int round = 0; round < 3; round++) {
        int16x8_t mixed[BLOCK_SIDE];
        for (ptrdiff_t i = 0; i < 4; i++) {
            mixed[2 * i] = vzip1q_s16(lines[i], lines[i + 4]);
            mixed[2 * i + 1] = vzip2q_s16(lines[i], lines[i + 4]);
        }
        memcpy(lines, mixed, sizeof mixed);
    }
}

// Transforms the columns, and leaves them as rows.
static ALWAYS_INLINE void transform(int16x8_t *lines, int shift) {
    int16x8_t out[BLOCK_SIDE];
    for (int i = 0; i < 4; i++) {
        int32x4_t even[2], odd[2];
        for (int half = 0; half < 2; half++) {
            even[half] = weigh_half(lines, idct_weights[i], half);
            odd[half] = weigh_half(lines + 4, idct_weights[i] + 4, half);
        }
        out[i] = narrow(vaddq_s32(even[0], odd[0]), vaddq_s32(even[1], odd[1]), shift);
        out[7 - i] = narrow(vsubq_s32(even[0], odd[0]), vsubq_s32(even[1], odd[1]), shift);
    }
    memcpy(lines, out, sizeof out);
    transpose(lines);
}

static bool idct(const Idct *job) {
    int16x8_t beyond = vdupq_n_s16(0);
    for (int64_t i = 0; i < job->count; i++) {
        int16x8_t lines[BLOCK_SIDE];
        for (ptrdiff_t pair = 0; pair < 4; pair++) {
            int16x8x2_t values = vld2q_s16(job->blocks + i * job->block_step + 16 * pair),
                        quantizers = vld2q_s16(job->quantizers + 16 * pair);
            for (int j = 0; j < 2; j++)
                lines[2 * pair + j] = vmulq_s16(values.val[j], quantizers.val[j]);
        }
        transform(lines, IDCT_FIRST_SHIFT);
        for (int j = 0; j < BLOCK_SIDE; j++)
            beyond = vorrq_s16(beyond, vaddq_s16(lines[j], vdupq_n_s16(IDCT_LIMIT)));
        transform(lines, IDCT_SECOND_SHIFT);
        for (int y = 0; y < BLOCK_SIDE; y++)
            vst1_u8(job->out + i * job->out_step + y * job->stride,
                    vqmovun_s16(vaddq_s16(lines[y], vdupq_n_s16(128))));
    }
    return vminvq_s16(beyond) >= 0;
}

// Of 16 pixels, less 128.
static ALWAYS_INLINE int16x8x2_t load_chroma(const YccRow *job, int channel, int64_t x) {
    const uint8_t *near = job->chroma[channel], *far = job->further[channel];
    if (!far)
        return (int16x8x2_t){{vreinterpretq_s16_u16(vsubl_u8(vld1_u8(near + x), vdup_n_u8(128))),
                              vreinterpretq_s16_u16(vsubl_u8(vld1_u8(near + x + 8), vdup_n_u8(128)))}};
    int16x8_t sums[3], halves[2];
    for (int i = 0; i < 3; i++)
        sums[i] = vreinterpretq_s16_u16(
            vmlal_u8(vmovl_u8(vld1_u8(far + x / 2 + i - 1)), vld1_u8(near + x / 2 + i - 1), vdup_n_u8(3)));
    for (ptrdiff_t odd = 0; odd < 2; odd++)
        halves[odd] = vshrq_n_s16(
            vmlaq_n_s16(vaddq_s16(sums[2 * odd], vdupq_n_s16((int16_t)(job->rounding[odd] - 128 * 16))),
                        sums[1], 3),
            4);
    return vzipq_s16(halves[0], halves[1]);
}

static ALWAYS_INLINE uint8x8_t add_chroma(int16x8_t luma, int16x8_t chroma, int16_t weight) {
    return vqmovun_s16(vaddq_s16(vaddq_s16(luma, chroma), vqrdmulhq_n_s16(chroma, weight)));
}

static ALWAYS_INLINE int16x4_t green_share(int16x4_t cb, int16x4_t cr) {
    return vrshrn_n_s32(vmlal_n_s16(vmull_n_s16(cb, CB_TO_GREEN), cr, CR_TO_GREEN), 15);
}

static void ycc_to_rgb(const YccRow *job) {
    for (int64_t x = 0; x < job->count; x += 16) {
        int16x8x2_t blues = load_chroma(job, 0, x), reds = load_chroma(job, 1, x);
        for (ptrdiff_t half = 0; half < 2; half++) {
            int16x8_t luma = vreinterpretq_s16_u16(vmovl_u8(vld1_u8(job->luma + x + 8 * half))),
                      cb = blues.val[half], cr = reds.val[half],
                      green = vcombine_s16(green_share(vget_low_s16(cb), vget_low_s16(cr)),
                                           green_share(vget_high_s16(cb), vget_high_s16(cr)));
            vst3_u8(job->out + 3 * (x + 8 * half),
                    ((uint8x8x3_t){{add_chroma(luma, cr, CR_TO_RED), vqmovun_s16(vaddq_s16(luma, green)),
                                    add_chroma(luma, cb, CB_TO_BLUE)}}));
        }
    }
}

void jpeg_kernels_add_neon(JpegKernels *table) {
    table->idct = idct;
    table->ycc_to_rgb = ycc_to_rgb;
}
