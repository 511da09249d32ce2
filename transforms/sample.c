#include "transforms/sample.h"

#include <string.h>

#include "base/clock.h"
#include "transforms/cast.h"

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

bool sample_decode(Sample *sample, int channels, bool upright, Error *error) {
    Image image = sample->image;
    if (!image.codec && !image_open(&image, sample_bytes(sample), error))
        return false;
    if (upright)
        image_turn_upright(&image);
    *sample = (Sample){.dtype = DTYPE_UINT8,
                       .shape = shape_of_sample(3, (int64_t[]){image.size[0], image.size[1], channels}),
                       .image = image,
                       .region.count = {image.size[0], image.size[1]}};
    return true;
}

static bool finish_decoding(Sample *sample, SampleContext *context, Error *error) {
    if (!sample->image.codec)
        return true;
    Pixels pixels;
    int64_t channels = sample->shape.sizes[2], start = clock_thread_cpu();
    if (!image_decode(&sample->image, &sample->region, (int)channels, &pixels, context->scratch, error))
        return false;
    context->decode_ns += clock_thread_cpu() - start;
    sample->image.codec = NULL;
    sample->data = pixels.data;
    memcpy(sample->strides, (int64_t[]){pixels.stride, channels, 1}, 3 * sizeof(int64_t));
    return true;
}

// Narrows what lies under a pending resize, or the sample itself when there is none.
static void narrow_source(Sample *sample, int axis, int64_t first, int64_t count) {
    if (sample->image.codec) {
        sample->region.first[axis] += first;
        sample->region.count[axis] = count;
    } else {
        sample->data += first * sample->strides[axis];
    }
}

static bool is_pending(const Sample *sample) {
    return sample->image.codec || sample->resize.method;
}

bool sample_crop(Sample *sample, int axis, int64_t first, int64_t count, SampleContext *context,
                 Error *error) {
    assert(first >= 0 && count > 0 && first + count <= sample->shape.sizes[axis]);
    if (axis >= 2 && is_pending(sample) && !sample_realize(sample, context, error))
        return false;
    if (sample->resize.method) {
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
    int64_t last = sample->shape.sizes[axis] - 1;
    if (sample->resize.method && axis < 2) {
        ResizeAxis *resized = &sample->resize.axes[axis];
        resized->first += last * resized->direction;
        resized->direction = -resized->direction;
        return true;
    }
    if (sample->resize.method ? !sample_realize(sample, context, error)
                              : !finish_decoding(sample, context, error))
        return false;
    sample->data += last * sample->strides[axis];
    sample->strides[axis] = -sample->strides[axis];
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
    bool has_dense_rows = sample->image.codec || first_dense_axis(sample) <= 1;
    if ((sample->resize.method || !has_dense_rows) && !sample_realize(sample, context, error))
        return false;
    sample->resize = (Resize){.method = method, .antialias = antialias};
    for (int axis = 0; axis < 2; axis++) {
        sample->resize.axes[axis] = (ResizeAxis){sample->shape.sizes[axis], size[axis], 0, size[axis], 1};
        sample->shape.sizes[axis] = size[axis];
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
    if (!sample->resize.method) {
        if (!finish_decoding(sample, context, error))
            return false;
        copy_axis(sample, 0, first_dense_axis(sample), out, sample->data);
        return true;
    }
    ResizePlan plan;
    if (!resize_plan(&plan, &sample->resize, context->scratch, error))
        return false;
    for (int axis = 0; axis < 2; axis++)
        narrow_source(sample, axis, plan.in_first[axis], plan.in_count[axis]);
    int pixel_bytes = (int)shape_elements(&sample->shape, 2) * dtype_size(sample->dtype);
    return finish_decoding(sample, context, error) &&
           resize_run(&plan, out, sample->data, sample->strides[0], pixel_bytes, context->scratch, error);
}

uint8_t *sample_realize(Sample *sample, SampleContext *context, Error *error) {
    int64_t bytes = size_multiply(shape_elements(&sample->shape, 0), dtype_size(sample->dtype));
    uint8_t *elements = scratch_alloc(context->scratch, bytes, error);
    if (!elements || !sample_write(sample, elements, context, error))
        return NULL;
    *sample = sample_dense(sample->dtype, &sample->shape, elements);
    return elements;
}

static const uint8_t *paste(const Sample *canvas, const Shape *part, int axis, uint8_t *out,
                            const uint8_t *in) {
    if (shape_elements(part, axis + 1) == shape_elements(&canvas->shape, axis + 1)) {
        size_t size = shape_elements(part, axis) * dtype_size(canvas->dtype);
        memcpy(out, in, size);
        return in + size;
    }
    for (int64_t i = 0; i < part->sizes[axis]; i++)
        in = paste(canvas, part, axis + 1, out + i * canvas->strides[axis], in);
    return in;
}

bool sample_pad(Sample *sample, const Shape *shape, const int64_t *before, double value,
                SampleContext *context, Error *error) {
    if (shape_equal(shape, &sample->shape))
        return true;
    int64_t count = shape_elements(shape, 0);
    uint8_t *corner = scratch_alloc(context->scratch, size_multiply(count, dtype_size(sample->dtype)), error);
    if (!corner || !sample_realize(sample, context, error))
        return false;
    cast_fill(corner, sample->dtype, value, count);
    Sample canvas = sample_dense(sample->dtype, shape, corner);
    for (int axis = 0; axis < shape->rank; axis++)
        corner += before[axis] * canvas.strides[axis];
    paste(&canvas, &sample->shape, 0, corner, sample->data);
    *sample = canvas;
    return true;
}
