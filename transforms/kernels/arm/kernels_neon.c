#include <arm_neon.h>
#include <string.h>

#include "transforms/kernels/kernels.h"

// NEON multiplies 32-bit lanes as fast as 16-bit ones, so a weight's two parts are joined first.
static inline int32_t weight_at(const Filter *filter, ptrdiff_t at, bool exact) {
    return exact ? filter->high[at] * (1 << FILTER_LOW_BITS) + filter->low[at] : filter->high[at];
}

static inline int16x4_t round_row(int32x4_t sum, bool exact) {
    if (exact)
        sum = vminq_s32(vmaxq_s32(vrshrq_n_s32(sum, FILTER_BITS), vdupq_n_s32(0)), vdupq_n_s32(255));
    else
        sum = vrshrq_n_s32(sum, FILTER_BITS - FILTER_LOW_BITS - FILTER_KEPT_BITS);
    return vmovn_s32(sum);
}

// One pixel at a time, its channels in three of the four lanes.
static ALWAYS_INLINE void resize_row_as(int16_t *out, const uint8_t *in, const Filter *filter, bool exact) {
    const Filter f = *filter;
    for (ptrdiff_t x = 0; x < f.count; x++) {
        int32x4_t sum = vdupq_n_s32(0);
        for (ptrdiff_t pair = 0; pair < f.pairs; pair++) {
            int16x8_t taps = vreinterpretq_s16_u16(vmovl_u8(vld1_u8(in + (f.first[x] + 2 * pair) * 3)));
            ptrdiff_t at = (pair * f.pitch + x) * 2;
            sum = vmlaq_n_s32(sum, vmovl_s16(vget_low_s16(taps)), weight_at(&f, at, exact));
            sum = vmlaq_n_s32(sum, vmovl_s16(vget_low_s16(vextq_s16(taps, taps, 3))),
                              weight_at(&f, at + 1, exact));
        }
        vst1_s16(out + x * 3, round_row(sum, exact));
    }
}

static void resize_row(int16_t *out, const uint8_t *in, const Filter *filter) {
    if (filter->low)
        resize_row_as(out, in, filter, true);
    else
        resize_row_as(out, in, filter, false);
}

static inline int32x4_t pair_products(int16x8_t taps, const int16_t *weights) {
    int16x8_t factors = vld1q_s16(weights);
    return vpaddq_s32(vmull_s16(vget_low_s16(taps), vget_low_s16(factors)), vmull_high_s16(taps, factors));
}

static void resize_lanes(int16_t *out, const uint8_t *in, const LaneFilter *lanes) {
    const Filter f = lanes->filter;
    for (ptrdiff_t x = 0; x < f.count; x += LANE_ELEMENTS) {
        const uint8_t *lane = in + f.first[x / LANE_ELEMENTS];
        uint8x16_t picks = vld1q_u8(lanes->picks + 4 * x);
        int32x4_t sum = vdupq_n_s32(0);
        for (ptrdiff_t at = 2 * x; at < 2 * f.pairs * f.pitch;
             at += 2 * f.pitch, lane += lanes->pair_stride) {
            int16x8_t taps = vreinterpretq_s16_u8(vqtbl1q_u8(vld1q_u8(lane), picks));
            int32x4_t part = pair_products(taps, f.high + at);
            if (f.low)
                part = vaddq_s32(vshlq_n_s32(part, FILTER_LOW_BITS), pair_products(taps, f.low + at));
            sum = vaddq_s32(sum, part);
        }
        vst1_s16(out + x, round_row(sum, f.low != NULL));
    }
}

static void resize_column(uint8_t *out, const int16_t *const *rows, int count, const Filter *filter, int y) {
    if (count < 16) {
        kernels_plain.resize_column(out, rows, count, filter, y);
        return;
    }
    const Filter f = *filter;
    const int32x4_t shift =
        vdupq_n_s32(-(f.low ? FILTER_BITS : FILTER_BITS - FILTER_LOW_BITS + FILTER_KEPT_BITS));
    for (int next = 0; next < count; next += 16) {
        int x = (int)min64(next, count - 16); // the last step overlaps the one before
        int32x4_t sums[4] = {0};
        for (ptrdiff_t tap = 0; tap < 2 * f.pairs; tap++) {
            int32_t weight = weight_at(&f, (tap / 2 * f.pitch + y) * 2 + tap % 2, f.low != NULL);
            for (int i = 0; i < 4; i++)
                sums[i] = vmlaq_n_s32(sums[i], vmovl_s16(vld1_s16(rows[tap] + x + 4 * i)), weight);
        }
        for (int i = 0; i < 4; i += 2)
            vst1_u8(out + x + 4 * i, vqmovun_s16(vcombine_s16(vqmovn_s32(vrshlq_s32(sums[i], shift)),
                                                              vqmovn_s32(vrshlq_s32(sums[i + 1], shift)))));
    }
}

// The weighted sum of four RGB pixels, its channels in three of the four lanes.
static inline int32x4_t warp_line(const uint8_t *pixels, int16x4_t weights) {
    uint8x16_t bytes = vld1q_u8(pixels);
    int16x8_t low = vreinterpretq_s16_u16(vmovl_u8(vget_low_u8(bytes))),
              high = vreinterpretq_s16_u16(vmovl_high_u8(bytes));
    int32x4_t sum = vmull_lane_s16(vget_low_s16(low), weights, 0);
    sum = vmlal_lane_s16(sum, vget_low_s16(vextq_s16(low, high, 3)), weights, 1);
    sum = vmlal_lane_s16(sum, vget_low_s16(vextq_s16(low, high, 6)), weights, 2);
    sum = vmlal_lane_s16(sum, vget_low_s16(vextq_s16(high, high, 1)), weights, 3);
    return vshrq_n_s32(sum, WARP_WEIGHT_BITS - WARP_KEPT_BITS);
}

static void warp_row(const WarpRow *job) {
    for (WarpRow row = *job; row.count > 0; row.count--, row.x += row.step_x, row.y += row.step_y) {
        int16x4_t across = vld1_s16(warp_weights(&row, row.x));
        int32x4_t down = vmovl_s16(vld1_s16(warp_weights(&row, row.y)));
        const uint8_t *corner = warp_first_tap(&row);
        int32x4_t sum = vmulq_laneq_s32(warp_line(corner, across), down, 0);
        sum = vmlaq_laneq_s32(sum, warp_line(corner + row.stride, across), down, 1);
        sum = vmlaq_laneq_s32(sum, warp_line(corner + 2 * row.stride, across), down, 2);
        sum = vmlaq_laneq_s32(sum, warp_line(corner + 3 * row.stride, across), down, 3);
        int16x4_t levels = vmovn_s32(vshrq_n_s32(sum, WARP_WEIGHT_BITS + WARP_KEPT_BITS));
        uint32_t pixel = vget_lane_u32(vreinterpret_u32_u8(vqmovun_s16(vcombine_s16(levels, levels))), 0);
        memcpy(row.out, &pixel, 3);
        row.out += 3;
    }
}

static ALWAYS_INLINE uint8x16_t interleave(uint8x16_t a, uint8x16_t b, int width, bool upper) {
    if (width == 1)
        return vzipq_u8(a, b).val[upper];
    if (width == 2)
        return vreinterpretq_u8_u16(vzipq_u16(vreinterpretq_u16_u8(a), vreinterpretq_u16_u8(b)).val[upper]);
    return vreinterpretq_u8_u32(vzipq_u32(vreinterpretq_u32_u8(a), vreinterpretq_u32_u8(b)).val[upper]);
}

// log2(side) perfect shuffles transpose a square.
static ALWAYS_INLINE void transpose(const Transpose *job, int width) {
    const Transpose t = *job;
    const ptrdiff_t side = WINDOW_BYTES / width;
    if (t.rows < side) {
        kernels_plain.transpose[width / 2](job);
        return;
    }
    for (ptrdiff_t next = 0; next < t.rows; next += side) {
        ptrdiff_t first = min64(next, t.rows - side);
        for (const Window *window = t.windows; window < t.windows + t.window_count; window++) {
            uint8x16_t lines[WINDOW_BYTES], mixed[WINDOW_BYTES];
            for (ptrdiff_t i = 0; i < side; i++)
                lines[i] = vld1q_u8(t.in + window->source + (first + i) * t.row_stride);
#pragma GCC unroll 4
            for (int done = 1; done < side; done *= 2) {
                for (int i = 0; i < side; i++)
                    mixed[i] = interleave(lines[i / 2], lines[i / 2 + side / 2], width, i % 2);
                for (int i = 0; i < side; i++)
                    lines[i] = mixed[i];
            }
            for (int i = 0; i < side; i++)
                vst1q_u8(t.out + window->targets[i] + first * width, lines[i]);
        }
    }
}

static void transpose_x8(const Transpose *job) {
    transpose(job, 1);
}

static void transpose_x16(const Transpose *job) {
    transpose(job, 2);
}

static void transpose_x32(const Transpose *job) {
    transpose(job, 4);
}

static void pick(uint8_t *out, const uint8_t *in, int64_t count, int64_t stride, int width) {
    if (stride < 2 || stride > PICK_MAX_STRIDE) {
        kernels_plain.pick(out, in, count, stride, width);
        return;
    }
    uint8_t masks[PICK_MAX_STRIDE][16];
    kernels_pick_masks(masks, (int)stride, width);
    for (int64_t done = 0; done < count * width; done += 16) {
        uint8x16_t picked = vdupq_n_u8(0);
        for (ptrdiff_t i = 0; i < stride; i++)
            picked = vqtbx1q_u8(picked, vld1q_u8(in + done * stride + i * 16), vld1q_u8(masks[i]));
        vst1q_u8(out + done, picked);
    }
}

static ALWAYS_INLINE void normalize(const Normalize *job, int width) {
    const Normalize n = *job;
    int64_t i = 0;
    for (; i + 8 <= n.count; i += 8) {
        uint16x8_t pixels = vmovl_u8(vld1_u8(n.in + i));
        for (int64_t at = i; at < i + 8; at += 4) {
            float32x4_t values =
                vcvtq_f32_u32(at == i ? vmovl_u16(vget_low_u16(pixels)) : vmovl_high_u16(pixels));
            values = vmulq_f32(vsubq_f32(values, vld1q_f32(n.mean + at)), vld1q_f32(n.scale + at));
            if (width == 2)
                vst1_u16((uint16_t *)n.out + at, vrshrn_n_u32(vreinterpretq_u32_f32(values), 16));
            else
                vst1q_f32((float *)n.out + at, values);
        }
    }
    Normalize rest = normalize_rest(job, i, width);
    (width == 2 ? kernels_plain.normalize_to_bfloat16 : kernels_plain.normalize_to_float32)(&rest);
}

static void normalize_to_float32(const Normalize *job) {
    normalize(job, 4);
}

static void normalize_to_bfloat16(const Normalize *job) {
    normalize(job, 2);
}

static void normalize_cycles(const Normalize *job) {
    normalize_each_cycle(job, 0, normalize_to_bfloat16);
}

static void to_bfloat16(uint16_t *out, const float *in, int64_t count) {
    int64_t i = 0;
    for (; i + 4 <= count; i += 4) {
        float32x4_t values = vld1q_f32(in + i);
        uint32x4_t bits = vreinterpretq_u32_f32(values),
                   odd = vandq_u32(vshrq_n_u32(bits, 16), vdupq_n_u32(1));
        uint32x4_t rounded = vaddq_u32(bits, vaddq_u32(odd, vdupq_n_u32(0x7FFF)));
        vst1_u16(out + i,
                 vshrn_n_u32(vbslq_u32(vceqq_f32(values, values), rounded, vdupq_n_u32(0x7FC00000)), 16));
    }
    kernels_plain.to_bfloat16(out + i, in + i, count - i);
}

void kernels_add_neon(Kernels *table) {
    table->resize_row = resize_row;
    table->resize_lanes = resize_lanes;
    table->resize_column = resize_column;
    table->warp_row = warp_row;
    table->transpose[0] = transpose_x8;
    table->transpose[1] = transpose_x16;
    table->transpose[2] = transpose_x32;
    table->pick = pick;
    table->normalize_to_float32 = normalize_to_float32;
    table->normalize_to_bfloat16 = normalize_to_bfloat16;
    table->normalize_cycles = normalize_cycles;
    table->to_bfloat16 = to_bfloat16;
}
