// The definition of every kernel's result.
#include "transforms/kernels/cast.h"
#include "transforms/kernels/kernels.h"

static int32_t weight(const Filter *filter, int output, int tap) {
    int index = (tap / 2 * filter->pitch + output) * 2 + tap % 2;
    return filter->low ? filter->high[index] * (1 << FILTER_LOW_BITS) + filter->low[index]
                       : filter->high[index];
}

static int32_t round_shift(int32_t sum, int bits) {
    return (sum + (1 << (bits - 1))) >> bits;
}

static int16_t round_row(const Filter *filter, int32_t sum) {
    return (int16_t)(filter->low ? clamp64(round_shift(sum, FILTER_BITS), 0, 255)
                                 : round_shift(sum, FILTER_BITS - FILTER_LOW_BITS - FILTER_KEPT_BITS));
}

void kernels_resize_row_plain(int16_t *out, const uint8_t *in, const Filter *filter, int channels) {
    for (int x = 0; x < filter->count; x++) {
        for (int channel = 0; channel < channels; channel++) {
            const uint8_t *taps = in + (ptrdiff_t)filter->first[x] * channels + channel;
            int32_t sum = 0;
            for (int tap = 0; tap < 2 * filter->pairs; tap++)
                if (weight(filter, x, tap))
                    sum += taps[(ptrdiff_t)tap * channels] * weight(filter, x, tap);
            *out++ = round_row(filter, sum);
        }
    }
}

static void resize_row(int16_t *out, const uint8_t *in, const Filter *filter) {
    kernels_resize_row_plain(out, in, filter, 3);
}

static void resize_lanes(int16_t *out, const uint8_t *in, const LaneFilter *lanes) {
    const Filter *filter = &lanes->filter;
    for (int x = 0; x < filter->count; x++) {
        const uint8_t *lane = in + filter->first[x / LANE_ELEMENTS];
        int32_t sum = 0;
        for (int tap = 0; tap < 2 * filter->pairs; tap++)
            sum += lane[tap / 2 * lanes->pair_stride + lanes->picks[4 * x + tap % 2 * 2]] *
                   weight(filter, x, tap);
        out[x] = round_row(filter, sum);
    }
}

static void resize_column(uint8_t *out, const int16_t *const *rows, int count, const Filter *filter, int y) {
    int bits = filter->low ? FILTER_BITS : FILTER_BITS - FILTER_LOW_BITS + FILTER_KEPT_BITS;
    for (int x = 0; x < count; x++) {
        int32_t sum = 0;
        for (int tap = 0; tap < 2 * filter->pairs; tap++)
            sum += rows[tap][x] * weight(filter, y, tap);
        out[x] = (uint8_t)clamp64(round_shift(sum, bits), 0, 255);
    }
}

static inline void transpose(const Transpose *job, size_t width) {
    for (const Window *window = job->windows; window < job->windows + job->window_count; window++)
        for (ptrdiff_t row = 0; row < job->rows; row++)
            for (size_t i = 0; i < WINDOW_BYTES / width; i++)
                memcpy(job->out + window->targets[i] + row * width,
                       job->in + window->source + row * job->row_stride + i * width, width);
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

static void transpose_x64(const Transpose *job) {
    transpose(job, 8);
}

static inline void pick_width(uint8_t *out, const uint8_t *in, int64_t count, int64_t stride, int width) {
    for (int64_t i = 0; i < count; i++)
        memcpy(out + i * width, in + i * stride * width, width);
}

static void pick(uint8_t *out, const uint8_t *in, int64_t count, int64_t stride, int width) {
    if (width == 1)
        pick_width(out, in, count, stride, 1);
    else if (width == 2)
        pick_width(out, in, count, stride, 2);
    else if (width == 4)
        pick_width(out, in, count, stride, 4);
    else
        pick_width(out, in, count, stride, 8);
}

// Copies `chunk` bytes where `size` would do: each run overwrites the excess of the one before.
static ALWAYS_INLINE void copy_runs_by(uint8_t *restrict out, const uint8_t *restrict in,
                                       const int32_t *offsets, int64_t count, int64_t size, size_t chunk) {
#pragma GCC unroll 8
    for (int64_t i = 0; i < count; i++)
        memcpy(out + i * size, in + offsets[i], chunk);
}

static void copy_runs(uint8_t *out, const uint8_t *in, const int32_t *offsets, int64_t count, int64_t size) {
    if (size == 1)
        copy_runs_by(out, in, offsets, count, size, 1);
    else if (size <= 4)
        copy_runs_by(out, in, offsets, count, size, 4);
    else if (size <= 8)
        copy_runs_by(out, in, offsets, count, size, 8);
    else if (size <= 16)
        copy_runs_by(out, in, offsets, count, size, 16);
    else if (size <= 32)
        copy_runs_by(out, in, offsets, count, size, 32);
    else if (size <= KERNEL_SLACK)
        copy_runs_by(out, in, offsets, count, size, KERNEL_SLACK);
    else
        copy_runs_by(out, in, offsets, count, size, size);
}

// Copies `chunk` bytes for each run but the last, as `copy_runs_by` does.
static ALWAYS_INLINE void interleave_by(const Interleave *job, int64_t size, size_t chunk) {
    const Interleave j = *job;
    uint8_t *out = j.out;
    for (int64_t i = 0; i < j.count; i++, out += j.row_count * size)
        copy_runs_by(out, j.in + i * size, j.rows, j.row_count - (i == j.count - 1), size, chunk);
    if (j.count > 0)
        memcpy(out - size, j.in + j.rows[j.row_count - 1] + (j.count - 1) * size, size);
}

// With constant sizes, compilers turn this into vector shuffles.
static ALWAYS_INLINE void interleave_few(const Interleave *job, int row_count, int size) {
    uint8_t *restrict out = job->out;
    const uint8_t *rows[4];
    for (int row = 0; row < row_count; row++)
        rows[row] = job->in + job->rows[row];
    int64_t count = job->count;
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (int64_t i = 0; i < count; i++)
        for (int row = 0; row < row_count; row++)
            memcpy(out + (i * row_count + row) * size, rows[row] + i * size, size);
}

static ALWAYS_INLINE void interleave_as(const Interleave *job, int size, size_t chunk) {
    if (job->row_count == 2)
        interleave_few(job, 2, size);
    else if (job->row_count == 4)
        interleave_few(job, 4, size);
    else
        interleave_by(job, size, chunk);
}

static void interleave(const Interleave *job) {
    int64_t size = job->size;
    if (size == 2)
        interleave_as(job, 2, 2);
    else if (size == 4)
        interleave_as(job, 4, 4);
    else if (size == 8)
        interleave_as(job, 8, 8);
    else if (size == 3)
        interleave_by(job, 3, 4);
    else if (size < 8)
        interleave_by(job, size, 8);
    else if (size <= 16)
        interleave_by(job, size, 16);
    else if (size <= 32)
        interleave_by(job, size, 32);
    else
        interleave_by(job, size, KERNEL_SLACK);
}

static float normalized(const Normalize *job, int64_t i) {
    return ((float)job->in[i] - job->mean[i]) * job->scale[i];
}

static void normalize_to_float32(const Normalize *job) {
    float *restrict out = job->out;
    for (int64_t i = 0; i < job->count; i++)
        out[i] = normalized(job, i);
}

static void normalize_to_bfloat16(const Normalize *job) {
    uint16_t *restrict out = job->out;
    for (int64_t i = 0; i < job->count; i++)
        out[i] = (cast_float_bits(normalized(job, i)) + 0x8000) >> 16;
}

static void normalize_cycles(const Normalize *job) {
    normalize_each_cycle(job, 0, normalize_to_bfloat16);
}

static void to_bfloat16(uint16_t *out, const float *in, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        out[i] = cast_to_bfloat16(in[i]);
}

static void warp_row(const WarpRow *job) {
    for (WarpRow row = *job; row.count > 0; row.count--, row.x += row.step_x, row.y += row.step_y) {
        const int16_t *across = warp_weights(&row, row.x), *down = warp_weights(&row, row.y);
        const uint8_t *corner = warp_first_tap(&row);
        for (int channel = 0; channel < 3; channel++) {
            int32_t sum = 0;
            for (int y = 0; y < WARP_TAPS; y++) {
                int32_t line = 0;
                for (int x = 0; x < WARP_TAPS; x++)
                    line += across[x] * corner[y * row.stride + x * 3 + channel];
                sum += down[y] * (line >> (WARP_WEIGHT_BITS - WARP_KEPT_BITS));
            }
            *row.out++ = clamp64(sum >> (WARP_WEIGHT_BITS + WARP_KEPT_BITS), 0, 255);
        }
    }
}

static void copy_out(uint8_t *out, const uint8_t *in, size_t size) {
    memcpy(out, in, size);
}

static void fence(void) {
}

#define PLAIN_KERNELS                                                                                     \
    {                                                                                                     \
        .resize_row = resize_row, .resize_lanes = resize_lanes, .resize_column = resize_column,           \
        .warp_row = warp_row, .transpose = {transpose_x8, transpose_x16, transpose_x32, transpose_x64},   \
        .pick = pick, .copy_runs = copy_runs, .normalize_to_float32 = normalize_to_float32,               \
        .normalize_to_bfloat16 = normalize_to_bfloat16, .to_bfloat16 = to_bfloat16, .copy_out = copy_out, \
        .interleave = interleave, .normalize_cycles = normalize_cycles, .fence = fence,                   \
        .jpeg = {jpeg_huffman_lanes_plain, jpeg_idct_plain, jpeg_ycc_to_rgb_plain},                       \
        .color = {color_to_grey_plain, color_blend_plain, color_turn_hue_plain},                          \
    }

const Kernels kernels_plain = PLAIN_KERNELS;
Kernels kernels = PLAIN_KERNELS;
