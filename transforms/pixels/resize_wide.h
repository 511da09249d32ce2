// The filters of resize.h for elements of any type, in double precision.
#pragma once

#include "transforms/pixels/resize.h"
#include "transforms/tensor.h"

// `in` is the first pixel of the part that the plan reads. Neither it nor `out` need be aligned. Integers are
// rounded, and saturate.
bool resize_wide(const Resize *resize, const ResizePlan *plan, DType dtype, int channels, uint8_t *out,
                 const uint8_t *in, ptrdiff_t in_stride, Scratch *scratch, Error *error);
