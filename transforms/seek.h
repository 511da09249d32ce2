// Entering a JPEG at a crop. Its Huffman codes can only be read from the start, so a walk notes marks: where
// each strip of 32 columns begins in each row of MCUs, and the DC predictors there. With them, the bits of a
// crop are copied into a small JPEG of their own, which libjpeg decodes to the same pixels.
#pragma once

#include <stdio.h>

#include <jpeglib.h>

#include "transforms/image.h"

enum { SEEK_STRIP = 32, SEEK_COMPONENTS = 3, SEEK_MOST_BLOCKS = 6 };

// The scan of a JPEG whose header libjpeg has read.
typedef struct {
    struct jpeg_decompress_struct *jpeg;
    Bytes file;
    int64_t start;       // of the coded data
    int64_t mcu_size[2]; // in pixels
    int64_t rows, columns, strips;
    int block_count;
    int components[SEEK_MOST_BLOCKS]; // of each block in an MCU
} SeekScan;

// False for the JPEGs that cannot be entered. The sampling must be a usual one.
bool seek_open(SeekScan *scan, struct jpeg_decompress_struct *jpeg, Bytes file);

// A mark for each strip of each row, and one for the end.
static inline int64_t seek_mark_count(const SeekScan *scan, int64_t rows) {
    return rows * scan->strips + 1;
}

// Marks the first rows. Fails with ERROR_BAD_SAMPLE where libjpeg might complain, or a mark would not fit.
bool seek_walk(const SeekScan *scan, int64_t rows, SeekMark *marks, Scratch *scratch, Error *error);

// Makes libjpeg read an excerpt instead, as far as its header. `part` counts rows of MCUs and strips, and
// the excerpt has one more MCU on its left.
bool seek_enter(const SeekScan *scan, const SeekMark *marks, const Region *part, Scratch *scratch,
                Error *error);

// A mark holds a bit's place in the file, and then the predictors.
enum { SEEK_PLACE_BITS = 31, SEEK_DC_BITS = 11, SEEK_DC_BIAS = 1 << (SEEK_DC_BITS - 1) };

static inline int64_t seek_place(SeekMark mark) {
    return (int64_t)(mark & (((SeekMark)1 << SEEK_PLACE_BITS) - 1));
}

static inline int seek_predictor(SeekMark mark, int component) {
    return (int)(mark >> (SEEK_PLACE_BITS + component * SEEK_DC_BITS) & ((1 << SEEK_DC_BITS) - 1)) -
           SEEK_DC_BIAS;
}
