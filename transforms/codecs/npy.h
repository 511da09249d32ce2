// NumPy's .npy format.
#pragma once

#include "base/error.h"
#include "transforms/tensor.h"

#define NPY_MAGIC "\x93NUMPY"

// NumPy itself refuses headers of more than 10,000 bytes.
enum { NPY_LONGEST_HEADER = 16384 };

typedef struct {
    DType dtype;
    Shape shape;
    bool is_fortran_order;
    int64_t data_offset;
} NpyHeader;

// `start` is the file's beginning: all of it, or at least NPY_LONGEST_HEADER bytes.
bool npy_read_header(NpyHeader *header, Bytes start, int64_t file_size, Error *error);
