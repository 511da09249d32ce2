// The one scan of a baseline JPEG, whose header libjpeg has read. An MCU is the group of blocks, from every
// component, that covers one small rectangle of the image.
#pragma once

#include <stdio.h>

#include <jpeglib.h>

#include "transforms/codecs/image.h"
#include "transforms/kernels/kernels.h"

enum { SCAN_MAX_COMPONENTS = 3, SCAN_MAX_BLOCKS = 6 };

typedef struct {
    const struct jpeg_decompress_struct *jpeg;
    Bytes coded;      // to the end of the file
    bool has_end;     // the file ends as a JPEG should
    int sampling[2];  // how many rows and columns of luma blocks an MCU has
    int64_t mcus[2];  // rows and columns
    int block_count;  // in an MCU: the luma blocks, and then one for each other component
    int64_t mcu_step; // in coefficients
    int64_t restart_interval;

    // `scan_prepare` sets the rest.
    HuffmanScan *codes;
    // In bits: where each restart interval starts, and where the last ends. Without restarts there is one.
    uint32_t *starts;
    int64_t interval_count;
} Scan;

// False for the JPEGs that only libjpeg decodes.
bool scan_open(Scan *scan, const struct jpeg_decompress_struct *jpeg, Bytes file);

// Builds the tables, and takes the stuffed bytes and the restart markers out of the data. A failure leaves
// `error` alone unless memory is short.
bool scan_prepare(Scan *scan, Scratch *scratch, Error *error);

static inline int scan_luma_blocks(const Scan *scan) {
    return scan->sampling[0] * scan->sampling[1];
}

static inline int scan_component_of(const Scan *scan, int block) {
    return (int)max64(block - scan_luma_blocks(scan) + 1, 0);
}

// The seek cache keeps a mark for each strip of this many pixels in each row of MCUs. A mark holds the
// position of the strip's first bit, and the DC predictors there.
enum { SEEK_STRIP = 32, SEEK_POSITION_BITS = 31, SEEK_DC_BITS = 11, SEEK_DC_BIAS = 1 << (SEEK_DC_BITS - 1) };

static inline int64_t scan_mcus_per_strip(const Scan *scan) {
    return SEEK_STRIP / BLOCK_SIDE / scan->sampling[1];
}

static inline int64_t scan_strips(const Scan *scan) {
    return ceil_div(scan->mcus[1], scan_mcus_per_strip(scan));
}

// 0 if marks would not help.
int64_t scan_mark_count(const Scan *scan);
