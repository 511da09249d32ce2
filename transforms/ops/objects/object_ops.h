// For those who look at what these transforms made.
#pragma once

#include "transforms/geometry/box_format.h"
#include "transforms/ops/op.h"

extern const Op op_decode_boxes, op_keep_boxes, op_encode_boxes, op_decode_points, op_decode_instances,
    op_crop_to_boxes;

// The box, in pixels of the final image, for which `encode_boxes` gave these numbers.
Box encode_boxes_undo(const void *params, const ImagePath *path, const double *numbers);
