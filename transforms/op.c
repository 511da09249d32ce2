#include "transforms/op.h"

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

int op_spatial_rank(const Shape *shape) {
    return shape->rank > 1 && shape->names[shape->rank - 1] == 'C' ? shape->rank - 1 : shape->rank;
}

bool op_take_sizes(Ints size, Shape *shape, Error *error) {
    int rank = op_spatial_rank(shape);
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
