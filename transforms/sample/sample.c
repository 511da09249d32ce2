#include "transforms/sample/sample.h"

#include <string.h>

#include "base/clock.h"
#include "transforms/codecs/values.h"
#include "transforms/pixels/resize_wide.h"

bool sample_spec_cover(SampleSpec *spec, const SampleSpec *other) {
    if (spec->dtype != other->dtype || spec->shape.rank != other->shape.rank ||
        memcmp(spec->shape.names, other->shape.names, spec->shape.rank) != 0)
        return false;
    for (int axis = 0; axis < spec->shape.rank; axis++)
        if (spec->shape.sizes[axis] != other->shape.sizes[axis])
            spec->shape.sizes[axis] = SIZE_VARIES;
    spec->traits |= other->traits;
    spec->objects = spec->objects == other->objects ? spec->objects : OBJECTS_OTHER;
    return true;
}

Sample sample_dense(DType dtype, const Shape *shape, const void *data) {
    Sample sample = {.dtype = dtype, .shape = *shape, .data = data};
    for (int axis = 0; axis < shape->rank; axis++)
        sample.strides[axis] = shape_elements(shape, axis + 1) * dtype_size(dtype);
    return sample;
}

Sample sample_from_bytes(Bytes bytes) {
    return sample_dense(DTYPE_BYTES, &(Shape){.rank = 1, .sizes = {(int64_t)bytes.size}}, bytes.data);
}

Bytes sample_bytes(const Sample *sample) {
    assert(sample->dtype == DTYPE_BYTES);
    return (Bytes){sample->data, sample->shape.sizes[0]};
}

Sample sample_from_list(const Bytes *items, int64_t count) {
    Shape shape = shape_of_list(count, 0, NULL);
    return sample_dense(DTYPE_BYTES_LIST, &shape, items);
}

const Bytes *sample_items(const Sample *sample) {
    assert(sample->dtype == DTYPE_BYTES_LIST);
    return (const Bytes *)sample->data;
}

bool sample_from_text(Sample *sample, const char *text, size_t length, Scratch *scratch, Error *error) {
    uint8_t *copy = scratch_alloc(scratch, (int64_t)length, error);
    if (copy)
        *sample = sample_from_bytes((Bytes){memcpy(copy, text, length), length});
    return copy != NULL;
}

bool sample_from_int(Sample *sample, int64_t value, Scratch *scratch, Error *error) {
    int64_t *number = scratch_alloc(scratch, sizeof *number, error);
    if (!number)
        return false;
    *number = value;
    *sample = sample_dense(DTYPE_INT64, &(Shape){0}, number);
    return true;
}

static Sample pending_image(const Image *image, DType dtype, int channels) {
    return (Sample){.dtype = dtype,
                    .shape = shape_of_sample(3, (int64_t[]){image->size[0], image->size[1], channels}),
                    .image = *image,
                    .region.count = {image->size[0], image->size[1]}};
}

bool sample_decode(Sample *sample, int channels, bool upright, Error *error) {
    Image image = sample->image;
    if (!image.codec && !image_open(&image, sample_bytes(sample), error))
        return false;
    if (upright)
        image_turn_upright(&image);
    *sample = pending_image(&image, DTYPE_UINT8, channels);
    return true;
}

bool sample_decode_values(Sample *sample, ImageUse use, Error *error) {
    Image image = sample->image;
    if (!image.codec && !image_open(&image, sample_bytes(sample), error))
        return false;
    if (!values_check(&image, use, error))
        return false;
    image.use = use;
    *sample = pending_image(&image, image.values.dtype, use == IMAGE_AS_MASK ? 1 : image.values.channels);
    return true;
}

bool sample_decode_as_stored(Sample *sample, ImageUse use, Error *error) {
    return use == IMAGE_AS_RGB ? sample_decode(sample, 3, false, error)
                               : sample_decode_values(sample, use, error);
}

static void reverse_stride(Sample *sample, int axis, int64_t size) {
    sample->data += (size - 1) * sample->strides[axis];
    sample->strides[axis] = -sample->strides[axis];
}

bool sample_finish_decoding(Sample *sample, SampleContext *context, Error *error) {
    if (sample->deferred)
        return sample_realize(sample, context, error);
    if (!sample->image.codec)
        return true;
    Pixels pixels;
    int64_t channels = sample->shape.sizes[2], start = clock_thread_cpu();
    if (!image_decode(&sample->image, &sample->region, (int)channels, &pixels, context->scratch, error) ||
        !values_convert(&sample->image, &sample->region, sample->dtype, &pixels, context->scratch, error))
        return false;
    context->decoding.ns += clock_thread_cpu() - start;
    context->decoding.jpegs[pixels.jpeg_decoder] += pixels.is_from_jpeg;
    sample->image.codec = NULL;
    sample->data = pixels.data;
    int64_t width = dtype_size(sample->dtype);
    memcpy(sample->strides, (int64_t[]){pixels.stride, channels * width, width}, 3 * sizeof(int64_t));
    for (int axis = 0; axis < 2; axis++)
        if (sample->is_mirrored[axis])
            reverse_stride(sample, axis, sample->region.count[axis]);
    memset(sample->is_mirrored, 0, sizeof sample->is_mirrored);
    return true;
}

bool sample_decode_whole(Sample *sample, ImageUse use, SampleContext *context, Error *error) {
    Sample whole = *sample;
    if (!sample_decode_as_stored(&whole, use, error) || !sample_finish_decoding(&whole, context, error))
        return false;
    sample->image = image_from_pixels((Pixels){(uint8_t *)whole.data, whole.strides[0]}, whole.shape.sizes,
                                      sample->image.values, image_orientation(&sample->image));
    return true;
}

// Narrows what lies under a pending resize, or the sample itself when there is none.
static void narrow_source(Sample *sample, int axis, int64_t first, int64_t count) {
    if (sample->image.codec) {
        sample->region.first[axis] +=
            sample->is_mirrored[axis] ? sample->region.count[axis] - first - count : first;
        sample->region.count[axis] = count;
    } else {
        sample->data += first * sample->strides[axis];
    }
}

static bool is_pending(const Sample *sample) {
    return sample->image.codec || sample->resize.method || sample->deferred;
}

// Whether a crop or a flip of that axis can stay pending with the rest.
static bool can_wait(const Sample *sample, int axis, bool deferred_can) {
    if (sample->deferred)
        return deferred_can && axis < shape_spatial_rank(&sample->shape);
    return axis < 2 || !is_pending(sample);
}

bool sample_crop(Sample *sample, int axis, int64_t first, int64_t count, SampleContext *context,
                 Error *error) {
    assert(first >= 0 && count > 0 && first + count <= sample->shape.sizes[axis]);
    if (!can_wait(sample, axis, sample->deferred && sample->deferred->crop) &&
        !sample_realize(sample, context, error))
        return false;
    if (sample->deferred) {
        if (!sample->deferred->crop(sample, axis, first, count, context, error))
            return false;
    } else if (sample->resize.method) {
        ResizeAxis *resized = &sample->resize.axes[axis];
        resized->first += first * resized->direction;
        resized->count = count;
    } else {
        narrow_source(sample, axis, first, count);
    }
    sample->shape.sizes[axis] = count;
    return true;
}

bool sample_flip(Sample *sample, int axis, SampleContext *context, Error *error) {
    if (!can_wait(sample, axis, sample->deferred && sample->deferred->flip) &&
        !sample_realize(sample, context, error))
        return false;
    if (sample->deferred)
        return sample->deferred->flip(sample, axis, context, error);
    if (sample->resize.method) {
        ResizeAxis *resized = &sample->resize.axes[axis];
        resized->first += (sample->shape.sizes[axis] - 1) * resized->direction;
        resized->direction = -resized->direction;
    } else if (sample->image.codec) {
        sample->is_mirrored[axis] ^= true;
        return context->decodes_late || sample_finish_decoding(sample, context, error);
    } else {
        reverse_stride(sample, axis, sample->shape.sizes[axis]);
    }
    return true;
}

// The first axis from which the elements lie in C order.
static int first_dense_axis(const Sample *sample) {
    int axis = sample->shape.rank;
    while (axis > 0 &&
           sample->strides[axis - 1] == shape_elements(&sample->shape, axis) * dtype_size(sample->dtype))
        axis--;
    return axis;
}

bool sample_is_dense(const Sample *sample) {
    return !is_pending(sample) && first_dense_axis(sample) == 0;
}

// A resize reads rows from left to right, and does the mirroring through its filter.
static void note_mirrored_columns(Sample *sample) {
    Sample plain = *sample;
    reverse_stride(&plain, 1, plain.shape.sizes[1]);
    plain.is_mirrored[1] = true;
    if (first_dense_axis(&plain) <= 1)
        *sample = plain;
}

bool sample_resize(Sample *sample, const int64_t size[2], ResizeMethod method, bool antialias,
                   SampleContext *context, Error *error) {
    if (sample->image.codec && !sample->resize.method && method != RESIZE_NEAREST) {
        image_shrink(&sample->image, &sample->region, size);
        memcpy(sample->shape.sizes, sample->region.count, sizeof sample->region.count);
    }
    if (size[0] == sample->shape.sizes[0] && size[1] == sample->shape.sizes[1])
        return true;
    // The order of the two passes shows in their rounding and clipping. This is Pillow 13's rule for it.
    int64_t fewer_rows = sample->shape.sizes[0] - size[0], fewer_columns = sample->shape.sizes[1] - size[1];
    bool rows_first = antialias && method != RESIZE_NEAREST && fewer_columns != 0 &&
                      fewer_rows > max64(2 * fewer_columns, 0);
    if (rows_first && !sample_resize(sample, (int64_t[]){size[0], sample->shape.sizes[1]}, method, antialias,
                                     context, error))
        return false;
    if (!is_pending(sample))
        note_mirrored_columns(sample);
    bool has_dense_rows = sample->image.codec || (!sample->deferred && first_dense_axis(sample) <= 1);
    if ((sample->resize.method || !has_dense_rows) && !sample_realize(sample, context, error))
        return false;
    sample->resize = (Resize){.method = method, .antialias = antialias};
    for (int axis = 0; axis < 2; axis++) {
        sample->resize.axes[axis] =
            (ResizeAxis){sample->shape.sizes[axis], size[axis], 0, size[axis], 1, sample->is_mirrored[axis]};
        sample->shape.sizes[axis] = size[axis];
        sample->is_mirrored[axis] = false;
    }
    return true;
}

static ALWAYS_INLINE uint8_t *copy_runs(uint8_t *out, const uint8_t *in, int64_t count, int64_t stride,
                                        size_t run) {
    for (int64_t i = 0; i < count; i++, out += run)
        memcpy(out, in + i * stride, run);
    return out;
}

static uint8_t *copy_axis(const Sample *sample, int axis, int dense_axis, uint8_t *out, const uint8_t *in) {
    size_t run = shape_elements(&sample->shape, dense_axis) * dtype_size(sample->dtype);
    if (axis == dense_axis)
        return copy_runs(out, in, 1, 0, run);
    int64_t count = sample->shape.sizes[axis], stride = sample->strides[axis];
    if (axis + 1 < dense_axis) {
        for (int64_t i = 0; i < count; i++)
            out = copy_axis(sample, axis + 1, dense_axis, out, in + i * stride);
        return out;
    }
    switch (run) {
    case 1:
        return copy_runs(out, in, count, stride, 1);
    case 2:
        return copy_runs(out, in, count, stride, 2);
    case 3:
        return copy_runs(out, in, count, stride, 3);
    case 4:
        return copy_runs(out, in, count, stride, 4);
    default:
        return copy_runs(out, in, count, stride, run);
    }
}

bool sample_write(Sample *sample, uint8_t *out, SampleContext *context, Error *error) {
    if (shape_elements(&sample->shape, 0) == 0) // its other axes may be of any length
        return true;
    if (sample->deferred)
        return sample->deferred->write(sample, out, context, error);
    if (!sample->resize.method) {
        if (!sample_finish_decoding(sample, context, error))
            return false;
        copy_axis(sample, 0, first_dense_axis(sample), out, sample->data);
        return true;
    }
    ResizePlan plan;
    if (!resize_plan(&plan, &sample->resize, context->scratch, error))
        return false;
    for (int axis = 0; axis < 2; axis++)
        narrow_source(sample, axis, plan.in_first[axis], plan.in_count[axis]);
    if (!sample_finish_decoding(sample, context, error))
        return false;
    int channels = (int)shape_elements(&sample->shape, 2);
    if (sample->dtype != DTYPE_UINT8 && plan.method != RESIZE_NEAREST)
        return resize_wide(&sample->resize, &plan, sample->dtype, channels, out, sample->data,
                           sample->strides[0], context->scratch, error);
    return resize_run(&plan, out, sample->data, sample->strides[0], channels * dtype_size(sample->dtype),
                      context->scratch, error);
}

uint8_t *sample_realize(Sample *sample, SampleContext *context, Error *error) {
    int64_t bytes = size_multiply(shape_elements(&sample->shape, 0), dtype_size(sample->dtype));
    uint8_t *elements = scratch_alloc(context->scratch, bytes, error);
    if (!elements || !sample_write(sample, elements, context, error))
        return NULL;
    *sample = sample_dense(sample->dtype, &sample->shape, elements);
    return elements;
}
