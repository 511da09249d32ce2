#include "transforms/op.h"

#include <ctype.h>
#include <stdlib.h>

int op_batch_axis(const View *view, Error *error) {
    int axis = shape_find(&view->shape, 'N');
    if (axis < 0)
        (void)REFUSE(error,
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

bool op_check_sizes(Ints size, const Shape *shape, Error *error) {
    int rank = op_spatial_rank(shape);
    if (rank == 0)
        return REFUSE(error, "a scalar has no size");
    return size.count == 1 || size.count == rank ||
           REFUSE(error, "size has %d numbers, but the sample has %d axes before its channels", size.count,
                  rank);
}

bool op_check_range(Numbers range, const char *name, Error *error) {
    return (range.count == 2 && range.at[0] <= range.at[1]) || REFUSE(error, "%s must be [low, high]", name);
}
