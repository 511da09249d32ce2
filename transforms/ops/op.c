#include "transforms/ops/op.h"

#include <ctype.h>
#include <stdlib.h>

int op_batch_axis(const View *view, Error *error) {
    int axis = shape_find(&view->shape, 'N');
    if (axis < 0)
        error_format(error, ERROR_INVALID,
                     "an earlier reshape merged the batch axis with others; move that reshape to the end");
    return axis;
}

bool op_find_axis(const Shape *shape, const char *axis, int *index, Error *error) {
    char *end;
    long number = strtol(axis, &end, 10);
    if (end != axis && !*end && number >= -shape->rank && number < shape->rank)
        *index = (int)(number < 0 ? number + shape->rank : number);
    else
        *index = isalpha((uint8_t)axis[0]) && !axis[1] ? shape_find(shape, (char)toupper(axis[0])) : -1;
    return *index >= 0 || REFUSE(error, "there is no axis %s", axis);
}

bool op_check_value(DType dtype, double value, const char *name, Error *error) {
    return dtype_holds(dtype, value) ||
           REFUSE(error, "%s %g does not fit %s; cast to a type that holds it first", name, value,
                  dtype_name(dtype));
}

bool op_check_padding(const SampleSpec *spec, Numbers value, const char *name, Error *error) {
    const Shape *shape = &spec->shape;
    int64_t channels = shape_spatial_rank(shape) < shape->rank ? shape->sizes[shape->rank - 1] : 1;
    if (value.count != 1 && value.count != channels)
        return REFUSE(error, "%s must be one number, or one for each channel, but has %d", name, value.count);
    for (int i = 0; i < value.count; i++)
        if (!op_check_value(spec->dtype, value.at[i], name, error))
            return false;
    return true;
}

bool op_check_boxes(const SampleSpec *spec, Error *error) {
    return spec->objects == OBJECTS_BOXES ||
           REFUSE(error,
                  "this takes boxes, so it goes after decode_boxes, and before encode_boxes and pad_to");
}

bool op_check_following(const SampleSpec *spec, Error *error) {
    return spec->traits & TRAIT_FOLLOWS_IMAGE ||
           REFUSE(error,
                  "this needs the image's geometry, so the field must follow the image, or boxes that do");
}

bool op_always(const void *params) {
    (void)params;
    return true;
}

bool op_take_sizes(Ints size, Shape *shape, Error *error) {
    int rank = shape_spatial_rank(shape);
    if (rank == 0)
        return REFUSE(error, "a scalar has no size");
    if (size.count != 1 && size.count != rank)
        return REFUSE(error, "size has %d numbers, but the sample has %d axes before its channels",
                      size.count, rank);
    for (int axis = 0; axis < rank; axis++)
        shape->sizes[axis] = op_size_at(size, axis);
    return true;
}

bool op_check_range(Numbers range, const char *name, Error *error) {
    return (range.count == 2 && range.at[0] <= range.at[1]) || REFUSE(error, "%s must be [low, high]", name);
}

bool op_refuse_batch_axis(int axis, Error *error) {
    return REFUSE(
        error, "axis %d holds the rows, which must stay as they are so that the fields stay aligned", axis);
}

bool op_check_per_axis(const View *view, int count, const char *name, Error *error) {
    return count == view->shape.rank ||
           REFUSE(error, "%s has %d entries, but the block has %d axes, the batch axis included", name, count,
                  view->shape.rank);
}

bool op_choose_axes(const View *view, Texts axes, bool *chosen, Error *error) {
    int batch = op_batch_axis(view, error), axis;
    for (int i = 0; i < axes.count && batch >= 0; i++) {
        if (!op_find_axis(&view->shape, axes.at[i], &axis, error))
            return false;
        if (axis == batch)
            return op_refuse_batch_axis(batch, error);
        if (chosen[axis])
            return REFUSE(error, "axis %d is named twice", axis);
        chosen[axis] = true;
    }
    return batch >= 0;
}

// Coordinates that were made for another size would silently miss their objects.
bool op_check_stated_size(const int64_t stated[2], const Sample *image, const char *advice, Error *error) {
    const int64_t *size = image->shape.sizes;
    if (!stated[0] || (stated[0] == size[0] && stated[1] == size[1]))
        return true;
    bool is_turned = stated[0] == size[1] && stated[1] == size[0];
    return FAIL_SAMPLE(error,
                       "the image is %" PRId64 "x%" PRId64 " pixels, but its annotations say %" PRId64
                       "x%" PRId64 "%s",
                       size[1], size[0], stated[1], stated[0], is_turned ? advice : "");
}

bool op_check_image(const SampleSpec *spec, Error *error) {
    return shape_spatial_rank(&spec->shape) == 2 || REFUSE(error, "this takes an image, HWC or HW");
}

bool op_check_rgb(const SampleSpec *spec, Error *error) {
    return (spec->dtype == DTYPE_UINT8 && spec->shape.rank == 3 && spec->shape.sizes[2] == RGB_CHANNELS) ||
           REFUSE(error, "this takes an RGB image: uint8, HWC, with 3 channels");
}

bool op_infer_rgb(const void *params, SampleSpec *spec, Error *error) {
    (void)params;
    return op_check_rgb(spec, error);
}

bool op_take_rgb(Rgb *image, Sample *sample, SampleContext *context, Error *error) {
    uint8_t *data = sample_realize(sample, context, error);
    *image = (Rgb){data, sample->shape.sizes[0], sample->shape.sizes[1]};
    return data != NULL;
}

bool op_check_color(int count, const char *name, Error *error) {
    return count == 1 || count == RGB_CHANNELS ||
           REFUSE(error, "%s must be one number or [red, green, blue]", name);
}
