#include "transforms/tensor.h"

#include <math.h>
#include <string.h>

const char *const dtype_names[] = {"bool",  "uint8",   "int8",     "uint16",  "int16",   "int32",
                                   "int64", "float16", "bfloat16", "float32", "float64", NULL};

const char *dtype_name(DType dtype) {
    return dtype == DTYPE_BYTES        ? "bytes"
           : dtype == DTYPE_BYTES_LIST ? "a list of bytes"
                                       : dtype_names[dtype];
}

int dtype_size(DType dtype) {
    static const int sizes[] = {1, 1, 1, 2, 2, 4, 8, 2, 2, 4, 8, 1, sizeof(Bytes)};
    return sizes[dtype];
}

int64_t dtype_max(DType dtype) {
    static const int64_t largest[] = {1, UINT8_MAX, INT8_MAX, UINT16_MAX, INT16_MAX, INT32_MAX, INT64_MAX};
    assert(dtype < COUNT_OF(largest));
    return largest[dtype];
}

int64_t dtype_min(DType dtype) {
    return dtype == DTYPE_BOOL || dtype == DTYPE_UINT8 || dtype == DTYPE_UINT16 ? 0 : -dtype_max(dtype) - 1;
}

bool dtype_holds(DType dtype, double value) {
    return dtype_is_float(dtype) || (value == floor(value) && fabs(value) <= 0x1p53 &&
                                     value >= (double)dtype_min(dtype) && value <= (double)dtype_max(dtype));
}

Shape shape_of_sample(int rank, const int64_t *sizes) {
    static const char *const names[] = {"", "C", "HW", "HWC", "DHWC"};
    Shape shape = {.rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        shape.sizes[axis] = sizes[axis];
        shape.names[axis] = (char)(rank < (int)COUNT_OF(names) ? names[rank][axis] : '?');
    }
    return shape;
}

void shape_keep_names(Shape *shape, const Shape *earlier) {
    if (shape->rank == earlier->rank)
        memcpy(shape->names, earlier->names, sizeof shape->names);
    else if (shape->rank > 0 && shape_is_list(earlier))
        *shape = shape_of_list(shape->sizes[0], shape->rank - 1, shape->sizes + 1);
}

Shape shape_of_list(int64_t count, int entry_rank, const int64_t *entry_sizes) {
    Shape entry = shape_of_sample(entry_rank, entry_sizes);
    return shape_with_axis(&entry, AXIS_LIST, count);
}

int shape_spatial_rank(const Shape *shape) {
    if (shape_is_list(shape))
        return 1;
    return shape->rank > 1 && shape->names[shape->rank - 1] == 'C' ? shape->rank - 1 : shape->rank;
}

Shape shape_with_axis(const Shape *sample, char name, int64_t size) {
    assert(sample->rank < MAX_RANK);
    Shape shape = {.rank = sample->rank + 1, .sizes = {size}, .names = {name}};
    memcpy(shape.sizes + 1, sample->sizes, sample->rank * sizeof(int64_t));
    memcpy(shape.names + 1, sample->names, sample->rank);
    return shape;
}

int64_t shape_elements(const Shape *shape, int axis) {
    int64_t product = 1;
    for (; axis < shape->rank; axis++)
        product = size_multiply(product, shape->sizes[axis]);
    return product;
}

bool shape_is_fixed(const Shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->sizes[axis] == SIZE_VARIES)
            return false;
    return true;
}

bool shape_equal(const Shape *a, const Shape *b) {
    return a->rank == b->rank && memcmp(a->sizes, b->sizes, a->rank * sizeof(int64_t)) == 0;
}

int shape_find(const Shape *shape, char name) {
    const char *found = memchr(shape->names, name, shape->rank);
    return found ? (int)(found - shape->names) : -1;
}

Text shape_describe(DType dtype, const Shape *shape) {
    Text text = {0};
    text_append(&text, "%s", dtype_name(dtype));
    if (dtype_is_encoded(dtype))
        return text;
    text_append(&text, "[");
    for (int axis = 0; axis < shape->rank; axis++) {
        text_append(&text, "%s", axis ? ", " : "");
        if (shape->sizes[axis] == SIZE_VARIES)
            text_append(&text, "?");
        else
            text_append(&text, "%" PRId64, shape->sizes[axis]);
    }
    text_append(&text, "]");
    if (shape->rank > 1 && (int)strspn(shape->names, "?") < shape->rank)
        text_append(&text, " %.*s", shape->rank, shape->names);
    return text;
}

bool shape_name_axes(Shape *shape, const char *layout, Error *error) {
    bool ok = (int)strlen(layout) == shape->rank && (int)strspn(layout, "TDHWC?") == shape->rank;
    for (const char *name = layout; ok && *name; name++)
        ok = *name == '?' || !strchr(name + 1, *name);
    if (!ok)
        return REFUSE(
            error, "layout needs a letter for each of the sample's %d axes: T, D, H, W and C once each, or ?",
            shape->rank);
    memcpy(shape->names, layout, shape->rank);
    return true;
}
