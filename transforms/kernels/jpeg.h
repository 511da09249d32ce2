// The kernels of the JPEG decoder. They give the same bytes as libjpeg's `islow` transform, its fancy
// upsampling and its colour conversion.
#pragma once

#include "transforms/kernels/huffman.h"

enum {
    IDCT_FIRST_SHIFT = 11,
    IDCT_SECOND_SHIFT = 18,
    // libjpeg's versions overflow in different ways, but none does while the first pass stays below this.
    // No real picture comes near it.
    IDCT_LIMIT = 1 << 14,
};

// The weights of a line's coefficients in its first four outputs, in the order of `block_rank`. The other
// four outputs mirror these, with the second half of each row negated.
static const int16_t idct_weights[4][BLOCK_SIDE] = {
    {8192, 8192, 10703, 4433, 11363, 9633, 6437, 2260},
    {8192, -8192, 4433, -10704, 9633, -2259, -11362, -6436},
    {8192, -8192, -4433, 10704, 6437, -11362, 2261, 9633},
    {8192, 8192, -10703, -4433, 2260, -6436, 9633, -11363},
};

// Blocks that lie side by side in the output, with a fixed gap.
typedef struct {
    uint8_t *out;
    ptrdiff_t stride, out_step;
    const int16_t *blocks, *quantizers; // both in the order of `block_index`
    ptrdiff_t block_step;               // in coefficients
    int64_t count;
} Idct;

// One row of pixels. Every input has slack, and so has `out`.
typedef struct {
    uint8_t *out;
    const uint8_t *luma, *chroma[2]; // Cb and Cr
    // If the chroma has half the width: the next closest rows, or the same ones if it has the full height.
    // All four rows then have a sample before their first and after their last. Otherwise NULL.
    const uint8_t *further[2];
    int rounding[2]; // of the even and the odd pixels' chroma, in sixteenths
    int64_t count;
} YccRow;

// In 15 bits. Red and blue also take the chroma itself once.
enum { CR_TO_RED = 13173, CB_TO_BLUE = 25297, CB_TO_GREEN = -11277, CR_TO_GREEN = -23401 };

typedef struct {
    // Runs the lanes until one has stopped. None may have at the start.
    void (*huffman_lanes)(const HuffmanScan *scan, HuffmanLane *const *lanes, int count);
    // False if the first pass reaches IDCT_LIMIT. The output is then of no use.
    bool (*idct)(const Idct *job);
    void (*ycc_to_rgb)(const YccRow *job);
} JpegKernels;

void jpeg_huffman_lanes_plain(const HuffmanScan *scan, HuffmanLane *const *lanes, int count);
bool jpeg_idct_plain(const Idct *job);
void jpeg_ycc_to_rgb_plain(const YccRow *job);

// Like `idct`, but makes 4, 2 or 1 pixels a side of each block.
bool jpeg_idct_reduced(const Idct *job, int side);

void jpeg_kernels_add_avx2(JpegKernels *table);
void jpeg_kernels_add_neon(JpegKernels *table);
