// NaFlex's patches, for those who want to put them together again.
#pragma once

#include "transforms/ops/op.h"

typedef struct {
    int64_t rows, columns;
} PatchGrid;

extern const Op op_patchify;

// The side of a patch, from patchify's parameters.
int64_t patchify_side(const void *params);

// `last` is the latest move of a field that ends with patchify.
static inline PatchGrid patch_grid(const Move *last, int64_t side) {
    return (PatchGrid){last->sizes[0] / side, last->sizes[1] / side};
}
