// What the transforms that end in a resize share.
#pragma once

#include "transforms/ops/op.h"

// Their parameters start with this.
typedef struct {
    Ints size;
    int method;
    bool antialias;
} Resizing;

extern const char *const resizing_methods[];
const char *resizing_why_no_antialias(const void *params);

#define SIZE_ARG(...)                                                                                \
    ARG(Resizing, size, ARG_INTS, "[height, width], or one number for both", .bare = true, .min = 1, \
        .max = OP_MAX_SIZE, __VA_ARGS__)
#define METHOD_ARGS(antialias_default)                                                           \
    ARG(Resizing, method, ARG_CHOICE, "the filter; auto is bilinear, or nearest for a mask",     \
        .fallback = "auto", .moves_nothing = true, .choices = resizing_methods),                 \
        ARG(Resizing, antialias, ARG_BOOL, "true follows Pillow, false follows tf.image.resize", \
            .fallback = #antialias_default, .moves_nothing = true, .why_unused = resizing_why_no_antialias)

// The result has `size`, or any size if that is not given.
bool resizing_infer(const void *params, SampleSpec *spec, Error *error);

bool resizing_apply(const Resizing *resizing, const int64_t size[2], Sample *sample, SampleContext *context,
                    Error *error);

// Crops, and resizes to `size`.
bool resizing_apply_to_region(const Resizing *resizing, const Region *region, Sample *sample,
                              SampleContext *context, Error *error);
