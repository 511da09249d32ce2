// Element types and shapes.
#pragma once

#include "base/error.h"
#include "base/text.h"

typedef enum {
    DTYPE_BOOL,
    DTYPE_UINT8,
    DTYPE_INT8,
    DTYPE_UINT16,
    DTYPE_INT16,
    DTYPE_INT32,
    DTYPE_INT64,
    DTYPE_FLOAT16,
    DTYPE_BFLOAT16,
    DTYPE_FLOAT32,
    DTYPE_FLOAT64,
    DTYPE_BYTES,      // a feature that is still encoded; never in a batch
    DTYPE_BYTES_LIST, // a list of such features; each element is a `Bytes`
} DType;

// Ends with NULL in the place of DTYPE_BYTES, so it also serves as a list of choices.
extern const char *const dtype_names[];

const char *dtype_name(DType dtype);
int dtype_size(DType dtype);

static inline bool dtype_is_encoded(DType dtype) {
    return dtype >= DTYPE_BYTES;
}

static inline bool dtype_is_float(DType dtype) {
    return dtype >= DTYPE_FLOAT16 && dtype <= DTYPE_FLOAT64;
}

// For bool and the integers.
int64_t dtype_min(DType dtype);
int64_t dtype_max(DType dtype);

// Whether an integer type holds `value` exactly. Floats hold anything, by rounding.
bool dtype_holds(DType dtype, double value);

enum { MAX_RANK = 10, SIZE_VARIES = -1 };

// The name of a first axis whose length differs between samples, as that of a list of objects does.
enum { AXIS_LIST = 'L' };

// The name of a clip's first axis, which counts its frames.
enum { AXIS_TIME = 'T' };

typedef struct {
    int rank;
    int64_t sizes[MAX_RANK];  // SIZE_VARIES where samples differ
    char names[MAX_RANK + 1]; // N (rows), V (views), L (a list), T, D, H, W, C or ?
} Shape;

// Names a sample's axes by their number: C, HW, HWC or DHWC.
Shape shape_of_sample(int rank, const int64_t *sizes);

// A list of `count` entries, each of these sizes.
Shape shape_of_list(int64_t count, int entry_rank, const int64_t *entry_sizes);

static inline bool shape_is_list(const Shape *shape) {
    return shape->rank > 0 && shape->names[0] == AXIS_LIST;
}

static inline bool shape_is_clip(const Shape *shape) {
    return shape->rank > 0 && shape->names[0] == AXIS_TIME;
}

// The number of axes before the channels. A list has one.
int shape_spatial_rank(const Shape *shape);

// Puts an axis in front.
Shape shape_with_axis(const Shape *sample, char name, int64_t size);

// The product of the sizes from `axis` on. Saturates.
int64_t shape_elements(const Shape *shape, int axis);

bool shape_is_fixed(const Shape *shape);
bool shape_equal(const Shape *a, const Shape *b);

// From a letter for each of a sample's axes.
bool shape_name_axes(Shape *shape, const char *layout, Error *error);

// Takes the axes' names from `earlier`, if that has as many.
void shape_keep_names(Shape *shape, const Shape *earlier);

// -1 if no axis has that name.
int shape_find(const Shape *shape, char name);

// "uint8[224, 224, 3] HWC"
Text shape_describe(DType dtype, const Shape *shape);
