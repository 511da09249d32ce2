// Separable image resizing. It can make any part of the result, in either direction, so a later crop or
// flip costs nothing.
#pragma once

#include "base/scratch.h"
#include "transforms/kernels/kernels.h"

static_assert((int)SCRATCH_SLACK >= KERNEL_SLACK, "kernels work on scratch");

typedef enum {
    RESIZE_AUTO,
    RESIZE_BILINEAR,
    RESIZE_NEAREST,
    RESIZE_BICUBIC,
    RESIZE_LANCZOS,
    RESIZE_AREA
} ResizeMethod;

typedef struct {
    int64_t in_size, out_size;
    int64_t first, count; // the outputs wanted
    int direction;        // 1, or -1 to count down from `first`
    bool is_mirrored;     // the input is to be flipped first
} ResizeAxis;

typedef struct {
    ResizeMethod method;
    bool antialias;     // false with RESIZE_AREA
    ResizeAxis axes[2]; // rows, columns
} Resize;

typedef struct {
    ResizeMethod method;
    Filter filters[2];
    int64_t in_first[2], in_count[2]; // the part of the input that is read
} ResizePlan;

bool resize_plan(ResizePlan *plan, const Resize *resize, Scratch *scratch, Error *error);

// What one output is made of: `count` inputs from `first` on, which count from the plan's corner.
typedef struct {
    int64_t first, count;
    int step; // -1 in a mirrored input
} ResizeTaps;

// `weights` has room for twice the `pairs` of that axis's filter.
ResizeTaps resize_taps(const Resize *resize, const ResizePlan *plan, int axis, int64_t output,
                       double *weights);

// `in` is the first pixel of the part that the plan reads, and its buffer has slack. Only `nearest`
// takes pixels that are not made of uint8; resize_wide.h filters those.
bool resize_run(const ResizePlan *plan, uint8_t *out, const uint8_t *in, ptrdiff_t in_stride, int pixel_bytes,
                Scratch *scratch, Error *error);
