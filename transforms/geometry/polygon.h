// Fills polygons by COCO's rule. Corners snap to a grid five times finer than the pixels, and an edge is a
// line of points on that grid. Where an edge crosses the middle of a column, the pixels below it change
// sides.
#pragma once

#include "transforms/codecs/image.h"
#include "transforms/geometry/coordinates.h"

// The largest coordinate, in either direction.
#define POLYGON_MAX_COORDINATE 1e8

// Sets the pixels of `window` that are inside to 1, and leaves the others. `work` is as large as `out`.
void polygon_fill(const Point *corners, int64_t count, const Region *window, uint8_t *out, uint8_t *work);
