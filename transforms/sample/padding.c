#include "transforms/sample/padding.h"

#include <string.h>

#include "transforms/kernels/cast.h"

enum { PATTERN_BYTES = 2048 };

// It lives in scratch and never changes, since samples are copied.
typedef struct {
    Deferred deferred;
    Sample inner; // of which a crop may leave nothing
    int64_t before[MAX_RANK];
    Bytes pattern; // the value, many times
} Padding;

static const Padding *padding_of(const Sample *sample) {
    return CONTAINER_OF(sample->deferred, const Padding, deferred);
}

static bool is_empty(const Sample *sample) {
    return shape_elements(&sample->shape, 0) == 0;
}

static uint8_t *fill(uint8_t *out, int64_t size, Bytes pattern) {
    // The C library has faster ways for much of one byte.
    if (size > PATTERN_BYTES && memcmp(pattern.data, pattern.data + 1, pattern.size - 1) == 0)
        return (uint8_t *)memset(out, pattern.data[0], size) + size;
    for (int64_t done = 0; done < size; done += (int64_t)pattern.size)
        memcpy(out + done, pattern.data, min64(size - done, (int64_t)pattern.size));
    return out + size;
}

// The last axis on which there is padding.
static int last_padded_axis(const Shape *outer, const Shape *inner) {
    int axis = outer->rank - 1;
    while (axis > 0 && outer->sizes[axis] == inner->sizes[axis])
        axis--;
    return axis;
}

// With a NULL `in`, it leaves the inner elements as they are. Returns where those that it took end.
static const uint8_t *paste(const Sample *outer, int axis, int last_axis, uint8_t *out, const uint8_t *in) {
    const Padding *padding = padding_of(outer);
    int64_t stride = outer->strides[axis], count = padding->inner.shape.sizes[axis];
    out = fill(out, padding->before[axis] * stride, padding->pattern);
    for (int64_t i = 0; axis < last_axis && i < count; i++)
        in = paste(outer, axis + 1, last_axis, out + i * stride, in);
    if (axis == last_axis && in) {
        memcpy(out, in, count * stride);
        in += count * stride;
    }
    fill(out + count * stride, (outer->shape.sizes[axis] - padding->before[axis] - count) * stride,
         padding->pattern);
    return in;
}

static bool write_padded(const Sample *sample, uint8_t *out, SampleContext *context, Error *error) {
    const Padding *padding = padding_of(sample);
    Sample inner = padding->inner, outer = sample_dense(sample->dtype, &sample->shape, NULL);
    outer.deferred = sample->deferred;
    int last_axis = last_padded_axis(&sample->shape, &inner.shape);
    if (is_empty(&inner)) {
        fill(out, outer.strides[0] * outer.shape.sizes[0], padding->pattern);
        return true;
    }
    if (last_axis == 0 ? !sample_write(&inner, out + padding->before[0] * outer.strides[0], context, error)
                       : !sample_is_dense(&inner) && !sample_realize(&inner, context, error))
        return false;
    paste(&outer, 0, last_axis, out, last_axis == 0 ? NULL : inner.data);
    return true;
}

static Padding *change(Sample *sample, SampleContext *context, Error *error) {
    Padding *copy = scratch_alloc(context->scratch, sizeof *copy, error);
    if (copy) {
        *copy = *padding_of(sample);
        sample->deferred = &copy->deferred;
    }
    return copy;
}

static bool crop_padded(Sample *sample, int axis, int64_t first, int64_t count, SampleContext *context,
                        Error *error) {
    Padding *padding = change(sample, context, error);
    if (!padding)
        return false;
    int64_t *before = &padding->before[axis], *size = &padding->inner.shape.sizes[axis];
    int64_t low = max64(first - *before, 0), high = min64(first + count - *before, *size);
    *before = max64(*before - first, 0);
    if (low < high && !is_empty(&padding->inner))
        return sample_crop(&padding->inner, axis, low, high - low, context, error);
    *size = 0;
    return true;
}

static bool flip_padded(Sample *sample, int axis, SampleContext *context, Error *error) {
    Padding *padding = change(sample, context, error);
    if (!padding)
        return false;
    padding->before[axis] =
        sample->shape.sizes[axis] - padding->inner.shape.sizes[axis] - padding->before[axis];
    return is_empty(&padding->inner) || sample_flip(&padding->inner, axis, context, error);
}

bool padding_add(Sample *sample, const Shape *shape, const int64_t *before, Numbers value,
                 SampleContext *context, Error *error) {
    if (sample->image.codec && !context->decodes_late && !sample_realize(sample, context, error))
        return false;
    int64_t width = dtype_size(sample->dtype), period = value.count * width;
    int64_t pattern_size = ceil_div(PATTERN_BYTES, period) * period;
    Padding *padding = scratch_alloc(context->scratch, sizeof *padding, error);
    uint8_t *pattern = padding ? scratch_alloc(context->scratch, pattern_size, error) : NULL;
    if (!pattern)
        return false;
    for (int i = 0; i < value.count; i++)
        cast_fill(pattern + i * width, sample->dtype, value.at[i], 1);
    for (int64_t done = period; done < pattern_size; done *= 2)
        memcpy(pattern + done, pattern, min64(done, pattern_size - done));
    *padding =
        (Padding){{write_padded, crop_padded, flip_padded}, *sample, .pattern = {pattern, pattern_size}};
    memcpy(padding->before, before, shape->rank * sizeof *before);
    *sample = (Sample){.dtype = sample->dtype, .shape = *shape, .deferred = &padding->deferred};
    return true;
}
