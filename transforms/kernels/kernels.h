// The inner loops. Plain C fills the table, and each CPU level overwrites the slots that it does faster.
// Every version gives the same bytes. Kernels assert; they do not validate.
#pragma once

#include "transforms/kernels/color.h"
#include "transforms/kernels/jpeg.h"

// The spare bytes that a kernel may read after its input, and write after an output that says so.
enum { KERNEL_SLACK = 64, CACHE_LINE = 64 };

// Resize weights along one axis, in pairs of neighbouring taps. A weight is `high * 256 + low`, in 22 bits.
// With `low`, both passes round to 8 bits exactly as Pillow does. Without it, the first pass keeps 6 more
// bits and its overshoot, which follows TensorFlow's float arithmetic at half the multiplications.
typedef struct {
    int count; // outputs
    int pairs;
    int pitch;            // `count` rounded up to FILTER_GROUP; the extra outputs have no weight
    const int32_t *first; // [pitch] the first input of each output
    const int16_t *high;  // [pairs][pitch][2]
    const int16_t *low;   // the same, or NULL
} Filter;

enum { FILTER_GROUP = 16, FILTER_BITS = 22, FILTER_LOW_BITS = 8, FILTER_KEPT_BITS = 6 };

enum { LANE_BYTES = 16, LANE_ELEMENTS = 4, LANE_SKIP = 0x80 };

// The same along a row, with an output for each channel of a pixel. It exists unless the row shrinks so
// much that a pair of taps of four neighbouring outputs does not lie within one lane of a vector.
typedef struct {
    Filter filter;        // `first` is the byte where each lane begins
    const uint8_t *picks; // [pitch][4] within the lane: a tap, LANE_SKIP, the next tap, LANE_SKIP
    int pair_stride;      // in bytes
} LaneFilter;

enum { WINDOW_BYTES = 16 };

// 16 neighbouring bytes of every input row, and where each of their elements' lines goes in the output.
typedef struct {
    int32_t source;
    int32_t targets[WINDOW_BYTES];
} Window;

typedef struct {
    uint8_t *out;
    const uint8_t *in;
    const Window *windows;
    int window_count;
    int rows;
    ptrdiff_t row_stride; // in bytes
} Transpose;

// Takes a run from each row in turn, `count` times. The runs of one row lie side by side.
typedef struct {
    uint8_t *out;
    const uint8_t *in;
    const int32_t *rows;      // where each starts, in bytes
    int64_t row_count, count; // at least one of each
    int64_t size;             // of a run: from 2 to KERNEL_SLACK bytes
} Interleave;

typedef struct {
    void *out;
    const uint8_t *in;
    const float *mean, *scale; // one for each element
    int64_t count;
    bool bypass_cache;
} Normalize;

// Whole pixels of 1, 2, 3, 4, 6 or 12 channels, in whole vectors.
enum { NORMALIZE_CYCLE = 48 };

enum {
    WARP_TAPS = 4,
    WARP_POSITION_BITS = 32,
    WARP_PHASE_BITS = 10,
    WARP_WEIGHT_BITS = 12,
    WARP_KEPT_BITS = 6
};

// RGB pixels along a line through the input, each from 4x4 taps. Sums are rounded down, as in Pillow.
typedef struct {
    uint8_t *out;
    const uint8_t *in;
    int64_t stride;         // in bytes
    const int16_t *weights; // [phase][WARP_TAPS]
    int64_t count;
    int64_t x, y, step_x, step_y; // in fixed point: the first tap, and the phase as its fraction
} WarpRow;

static inline const uint8_t *warp_first_tap(const WarpRow *row) {
    return row->in + (row->y >> WARP_POSITION_BITS) * row->stride + (row->x >> WARP_POSITION_BITS) * 3;
}

static inline const int16_t *warp_weights(const WarpRow *row, int64_t position) {
    return row->weights +
           (position >> (WARP_POSITION_BITS - WARP_PHASE_BITS) & ((1 << WARP_PHASE_BITS) - 1)) * WARP_TAPS;
}

typedef struct {
    // One row of RGB pixels. `out` has room for `pitch` pixels, and slack.
    void (*resize_row)(int16_t *out, const uint8_t *in, const Filter *filter);
    // Faster, and for any channels. `out` has room for `pitch` elements.
    void (*resize_lanes)(int16_t *out, const uint8_t *in, const LaneFilter *lanes);
    // Output row `y` from its `2 * pairs` input rows.
    void (*resize_column)(uint8_t *out, const int16_t *const *rows, int count, const Filter *filter, int y);
    void (*warp_row)(const WarpRow *job);

    JpegKernels jpeg;
    ColorKernels color;

    // By the log of the element's width: x8, x16, x32, x64.
    void (*transpose[4])(const Transpose *job);
    // Joins `count` runs of `size` bytes. `out` has slack.
    void (*copy_runs)(uint8_t *out, const uint8_t *in, const int32_t *offsets, int64_t count, int64_t size);
    void (*interleave)(const Interleave *job);
    // Every `stride`th element. `out` has slack.
    void (*pick)(uint8_t *out, const uint8_t *in, int64_t count, int64_t stride, int width);

    void (*normalize_to_float32)(const Normalize *job);
    // Rounds ties away from zero. The planner uses it only where it has checked that no input gives a tie.
    void (*normalize_to_bfloat16)(const Normalize *job);
    // The same for constants that repeat after NORMALIZE_CYCLE elements. The job holds two cycles of them.
    void (*normalize_cycles)(const Normalize *job);
    void (*to_bfloat16)(uint16_t *out, const float *in, int64_t count);

    // Like memcpy, but need not keep the output in the cache.
    void (*copy_out)(uint8_t *out, const uint8_t *in, size_t size);
    // Orders the stores that bypassed the cache before later ones.
    void (*fence)(void);
} Kernels;

typedef enum { CPU_AUTO, CPU_SCALAR, CPU_AVX2, CPU_AVX512, CPU_NEON } CpuLevel;

extern const char *const cpu_level_names[];
extern const Kernels kernels_plain;
extern Kernels kernels;

// `kernels` starts plain. This changes it, before any other thread uses it. False if this CPU lacks the
// level.
bool kernels_select(CpuLevel level);
CpuLevel kernels_level(void);

void kernels_add_avx2(Kernels *table);
void kernels_add_avx512(Kernels *table);
void kernels_add_neon(Kernels *table);

// `resize_row` for any number of channels.
void kernels_resize_row_plain(int16_t *out, const uint8_t *in, const Filter *filter, int channels);

// The part of a job from element `done` on, for a vector kernel's tail.
static inline Normalize normalize_rest(const Normalize *job, int64_t done, int width) {
    return (Normalize){(char *)job->out + done * width,
                       job->in + done,
                       job->mean + done,
                       job->scale + done,
                       job->count - done,
                       job->bypass_cache};
}

// The part of a job from each row's run `done` on.
static inline Interleave interleave_rest(const Interleave *job, int64_t done) {
    Interleave rest = *job;
    rest.out += done * job->row_count * job->size;
    rest.in += done * job->size;
    rest.count -= done;
    return rest;
}

// `normalize_cycles` from element `done` on, where a cycle starts, by a kernel that takes every constant.
static ALWAYS_INLINE void normalize_each_cycle(const Normalize *job, int64_t done,
                                               void (*normalize)(const Normalize *job)) {
    for (; done < job->count; done += 2 * NORMALIZE_CYCLE)
        normalize(&(Normalize){(uint16_t *)job->out + done, job->in + done, job->mean, job->scale,
                               min64(job->count - done, 2 * NORMALIZE_CYCLE), job->bypass_cache});
}

// Fills the shuffles that gather 16 bytes of `pick` from `stride` input vectors. 0x80 selects nothing.
enum { PICK_MAX_STRIDE = 4 };
void kernels_pick_masks(uint8_t masks[PICK_MAX_STRIDE][16], int stride, int width);
