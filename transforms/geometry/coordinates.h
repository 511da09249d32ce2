// What the moves of a trace do to coordinates. These are continuous: the first pixel reaches from 0 to 1, so
// a flip maps x to W - x.
#pragma once

#include "transforms/geometry/trace.h"

typedef struct {
    double x, y;
} Point;

// As a size, a Point is the width and the height.
typedef struct {
    Point low, high;
} Box;

typedef struct {
    const Move *move;
    Affine forward, backward;
    Point size; // of the image after the move
} PathStep;

// The way from the image as it was decoded to the image as it is now.
typedef struct {
    Point start_size, size;
    const PathStep *steps;
    int count;
    Affine forward, backward; // all the steps in one
    bool has_warp;
} ImagePath;

// Of the trace of an image.
bool image_path_from_trace(ImagePath *path, const Trace *trace, Scratch *scratch, Error *error);

static inline Point affine_apply(Affine map, Point point) {
    return (Point){map.xx * point.x + map.xy * point.y + map.x0,
                   map.yx * point.x + map.yy * point.y + map.y0};
}

bool image_path_is_mirrored(const ImagePath *path);

// False if the point is outside the image at the start, or after any step.
bool image_path_move_point(const ImagePath *path, Point *point);

// From the final image to the first. False if the final image does not show the first there.
bool image_path_move_point_back(const ImagePath *path, Point *point);

// Clips the box after each step. Returns the share of its area that is left, which is 0 if it is gone.
double image_path_move_box(const ImagePath *path, Box *box);

// The part of the final image that is not padding. Warps count as moving nothing.
Box image_path_unpadded(const ImagePath *path);

Box box_clip(Box box, Point size);
bool box_has_center_in(Box box, Point size);

// The smallest upright box around the moved corners.
Box box_move_corners(Affine map, Box box);

// 0 unless it has a width and a height, also in float32.
double box_area(Box box);
