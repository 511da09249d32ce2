// A field's last arithmetic, when the client asks to do that on its device and be sent bytes.
//
// Only a subtraction, a multiplication and a cast are handed over. A compiler cannot fuse or reorder those,
// so the client's values are the daemon's.
#pragma once

#include "transforms/layout/view.h"

enum { NORMALIZATION_MAX_CONSTANTS = 1024 };

// Element `i` of a block becomes `(float32(byte) - mean[k]) * scale[k]`, where `k = i / repeat % count`.
typedef struct {
    DType dtype;
    int64_t repeat, count; // no constants if nothing is left to the client
    float mean[NORMALIZATION_MAX_CONSTANTS], scale[NORMALIZATION_MAX_CONSTANTS];
    uint32_t fill;        // starts with the element, of `dtype`, that rows which are not valid have
    const char *obstacle; // why a view from uint8 to floats keeps its arithmetic
} Normalization;

// Moves the arithmetic out of the view if it can, which leaves the view uint8.
bool normalization_take(Normalization *normalization, View *view, double fill, Error *error);
