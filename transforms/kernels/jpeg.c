#include "transforms/kernels/jpeg.h"

#include "transforms/kernels/huffman_lanes.h"

void jpeg_huffman_lanes_plain(const HuffmanScan *scan, HuffmanLane *const *lanes, int count) {
    lanes_run_any(scan, lanes, count);
}

static uint8_t to_level(int64_t value) {
    return (uint8_t)clamp64(value, 0, 255);
}

// By rank. The product wraps, as it does in libjpeg.
static ALWAYS_INLINE void dequantize(int32_t out[BLOCK_SIDE][BLOCK_SIDE], const int16_t *block,
                                     const int16_t *quantizers) {
    for (int row = 0; row < BLOCK_SIDE; row++) {
        for (int column = 0; column < BLOCK_SIDE; column++) {
            int at = row / 2 * 2 * BLOCK_SIDE + column * 2 + row % 2;
            out[row][column] = (int16_t)(block[at] * quantizers[at]);
        }
    }
}

// Transforms `count` columns, and writes them as rows.
static ALWAYS_INLINE void transform(int32_t out[BLOCK_SIDE][BLOCK_SIDE], int32_t in[BLOCK_SIDE][BLOCK_SIDE],
                                    const int32_t (*weights)[BLOCK_SIDE], int side, int count, int shift) {
    for (int i = 0; i < side / 2; i++) {
        for (int column = 0; column < count; column++) {
            int32_t even = 1 << (shift - 1), odd = 0;
            for (int rank = 0; rank < BLOCK_SIDE / 2; rank++) {
                even += in[rank][column] * weights[i][rank];
                odd += in[rank + 4][column] * weights[i][rank + 4];
            }
            out[column][i] = (even + odd) >> shift;
            out[column][side - 1 - i] = (even - odd) >> shift;
        }
    }
}

static ALWAYS_INLINE bool is_within(int32_t values[BLOCK_SIDE][BLOCK_SIDE], int columns, int32_t limit) {
    uint32_t all = 0;
    for (int row = 0; row < BLOCK_SIDE; row++)
        for (int column = 0; column < columns; column++)
            all |= (uint32_t)(values[row][column] + limit);
    return all < 2 * (uint32_t)limit;
}

// Each halving of the side doubles the weights.
static ALWAYS_INLINE bool run_idct(const Idct *job, const int32_t (*weights)[BLOCK_SIDE], int side) {
    int halvings = side == BLOCK_SIDE ? 0 : side == 4 ? 1 : 2;
    for (int64_t i = 0; i < job->count; i++) {
        int32_t values[BLOCK_SIDE][BLOCK_SIDE], between[BLOCK_SIDE][BLOCK_SIDE];
        dequantize(values, job->blocks + i * job->block_step, job->quantizers);
        // A reduced transform drops some coefficients, so its first pass does not show how large they are.
        if (halvings && !is_within(values, BLOCK_SIDE, IDCT_LIMIT / 4))
            return false;
        transform(between, values, weights, side, BLOCK_SIDE, IDCT_FIRST_SHIFT + halvings);
        if (!is_within(between, side, IDCT_LIMIT))
            return false;
        transform(values, between, weights, side, side, IDCT_SECOND_SHIFT + halvings);
        for (int y = 0; y < side; y++)
            for (int x = 0; x < side; x++)
                job->out[i * job->out_step + y * job->stride + x] = to_level(values[y][x] + 128);
    }
    return true;
}

bool jpeg_idct_plain(const Idct *job) {
    int32_t weights[4][BLOCK_SIDE];
    for (int i = 0; i < 4; i++)
        for (int rank = 0; rank < BLOCK_SIDE; rank++)
            weights[i][rank] = idct_weights[i][rank];
    return run_idct(job, weights, BLOCK_SIDE);
}

bool jpeg_idct_reduced(const Idct *job, int side) {
    static const int32_t half[2][BLOCK_SIDE] = {{16384, 0, 15137, -6270, 20995, 7373, -4926, -4176},
                                                {16384, 0, -15137, 6270, 8697, -17799, 11893, -1730}},
                         quarter[1][BLOCK_SIDE] = {{32768, 0, 0, 0, 29692, -10426, 6967, -5906}};
    if (side > 1)
        return side == 4 ? run_idct(job, half, 4) : run_idct(job, quarter, 2);
    for (int64_t i = 0; i < job->count; i++) {
        int mean = (job->blocks[i * job->block_step] * job->quantizers[0] + 4) >> 3;
        if (mean < -512 || mean >= 512) // libjpeg wraps there
            return false;
        job->out[i * job->out_step] = to_level(mean + 128);
    }
    return true;
}

// Three parts of the closest sample and one of the next, on each axis.
static ALWAYS_INLINE int chroma_at(const YccRow *job, int channel, int64_t x) {
    const uint8_t *near = job->chroma[channel], *far = job->further[channel];
    if (!far)
        return near[x] - 128;
    int64_t own = x / 2, other = x % 2 ? own + 1 : own - 1;
    return ((3 * (3 * near[own] + far[own]) + 3 * near[other] + far[other] + job->rounding[x % 2]) >> 4) -
           128;
}

void jpeg_ycc_to_rgb_plain(const YccRow *job) {
    enum { HALF = 1 << 14 };
    for (int64_t x = 0; x < job->count; x++) {
        int luma = job->luma[x], cb = chroma_at(job, 0, x), cr = chroma_at(job, 1, x);
        job->out[3 * x] = to_level(luma + cr + ((cr * CR_TO_RED + HALF) >> 15));
        job->out[3 * x + 1] = to_level(luma + ((cb * CB_TO_GREEN + cr * CR_TO_GREEN + HALF) >> 15));
        job->out[3 * x + 2] = to_level(luma + cb + ((cb * CB_TO_BLUE + HALF) >> 15));
    }
}
