// The ways in which files and models write coordinates.
#pragma once

#include "transforms/geometry/coordinates.h"

typedef enum { BOX_XYXY, BOX_YXYX, BOX_XYWH, BOX_CXCYWH } BoxFormat;
typedef enum { UNIT_PIXELS, UNIT_FRACTION } CoordinateUnit;

enum { BOX_NUMBERS = 4, BOX_FORMAT_COUNT = BOX_CXCYWH + 1 };

// A keypoint is x, y and its visibility.
enum { KEYPOINT_NUMBERS = 3 };

// How a file format writes all its boxes. Its points and polygons have the same unit.
typedef struct BoxConvention {
    BoxFormat format;
    CoordinateUnit unit;
    bool is_upright; // they are of the image after its EXIF orientation
} BoxConvention;

// Both end with NULL.
extern const char *const box_format_names[], *const coordinate_unit_names[];

Box box_read(BoxFormat format, const double *numbers);
void box_write(BoxFormat format, Box box, float *numbers);
