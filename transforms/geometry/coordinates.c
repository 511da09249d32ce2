#include "transforms/geometry/coordinates.h"

#include <math.h>

// In pixels. Less than this comes from rounding.
static const double TOLERANCE = 1e-6;

static const Affine IDENTITY = {.xx = 1, .yy = 1};

static double determinant(Affine map) {
    return map.xx * map.yy - map.xy * map.yx;
}

static Affine invert(Affine map) {
    double det = determinant(map);
    Affine inverse = {.xx = map.yy / det, .xy = -map.xy / det, .yx = -map.yx / det, .yy = map.xx / det};
    Point shift = affine_apply(inverse, (Point){-map.x0, -map.y0});
    inverse.x0 = shift.x;
    inverse.y0 = shift.y;
    return inverse;
}

static Affine compose(Affine first, Affine second) {
    Point shift = affine_apply(second, (Point){first.x0, first.y0});
    return (Affine){.xx = second.xx * first.xx + second.xy * first.yx,
                    .xy = second.xx * first.xy + second.xy * first.yy,
                    .x0 = shift.x,
                    .yx = second.yx * first.xx + second.yy * first.yx,
                    .yy = second.yx * first.xy + second.yy * first.yy,
                    .y0 = shift.y};
}

static Point size_of(const int64_t *sizes) {
    return (Point){(double)sizes[1], (double)sizes[0]};
}

static Affine forward_map(const Move *move, Point before) {
    Affine map = IDENTITY;
    Point after = size_of(move->sizes), padding;
    switch (move->kind) {
    case MOVE_CROP:
        *(move->crop.axis == 0 ? &map.y0 : &map.x0) = (double)-move->crop.first;
        return map;
    case MOVE_FLIP:
        return move->flipped_axis == 0 ? (Affine){.xx = 1, .yy = -1, .y0 = after.y}
                                       : (Affine){.xx = -1, .x0 = after.x, .yy = 1};
    case MOVE_RESIZE:
        return (Affine){.xx = after.x / before.x, .yy = after.y / before.y};
    case MOVE_PAD:
        padding = size_of(move->padding_before);
        return (Affine){.xx = 1, .x0 = padding.x, .yy = 1, .y0 = padding.y};
    default:
        return invert(move->warp.map);
    }
}

bool image_path_from_trace(ImagePath *path, const Trace *trace, Scratch *scratch, Error *error) {
    int count = 0;
    for (const Move *move = trace->last; move; move = move->previous)
        count++;
    PathStep *steps = scratch_alloc(scratch, count * (int64_t)sizeof *steps, error), *step = steps + count;
    if (!steps)
        return false;
    for (const Move *move = trace->last; move; move = move->previous)
        (--step)->move = move;
    Point start = size_of(trace->shape.sizes);
    *path = (ImagePath){start, start, steps, count, IDENTITY};
    for (; step < steps + count; step++) {
        step->forward = forward_map(step->move, path->size);
        step->backward = invert(step->forward);
        step->size = path->size = size_of(step->move->sizes);
        path->forward = compose(path->forward, step->forward);
        path->has_warp |= step->move->kind == MOVE_WARP;
    }
    path->backward = invert(path->forward);
    return true;
}

bool image_path_is_mirrored(const ImagePath *path) {
    return determinant(path->forward) < 0;
}

static Point clip(Point point, Point size) {
    return (Point){point.x > 0 ? fmin(point.x, size.x) : 0, point.y > 0 ? fmin(point.y, size.y) : 0};
}

static bool keep_inside(Point *point, Point size) {
    Point given = *point;
    *point = clip(given, size);
    return fabs(given.x - point->x) <= TOLERANCE && fabs(given.y - point->y) <= TOLERANCE;
}

bool image_path_move_point(const ImagePath *path, Point *point) {
    bool is_inside = keep_inside(point, path->start_size);
    for (const PathStep *step = path->steps; is_inside && step < path->steps + path->count; step++) {
        *point = affine_apply(step->forward, *point);
        is_inside = keep_inside(point, step->size);
    }
    return is_inside;
}

bool image_path_move_point_back(const ImagePath *path, Point *point) {
    bool is_inside = true;
    for (int i = path->count - 1; is_inside && i >= 0; i--) {
        *point = affine_apply(path->steps[i].backward, *point);
        is_inside = keep_inside(point, i ? path->steps[i - 1].size : path->start_size);
    }
    return is_inside;
}

Box box_clip(Box box, Point size) {
    return (Box){clip(box.low, size), clip(box.high, size)};
}

double box_area(Box box) {
    double width = box.high.x - box.low.x, height = box.high.y - box.low.y;
    bool has_area = width > TOLERANCE && height > TOLERANCE && (float)box.high.x > (float)box.low.x &&
                    (float)box.high.y > (float)box.low.y;
    return has_area ? width * height : 0;
}

Box box_move_corners(Affine map, Box box) {
    Box moved = {{INFINITY, INFINITY}, {-INFINITY, -INFINITY}};
    for (int i = 0; i < 4; i++) {
        Point at = affine_apply(map, (Point){i & 1 ? box.high.x : box.low.x, i & 2 ? box.high.y : box.low.y});
        moved = (Box){{fmin(moved.low.x, at.x), fmin(moved.low.y, at.y)},
                      {fmax(moved.high.x, at.x), fmax(moved.high.y, at.y)}};
    }
    return moved;
}

bool box_has_center_in(Box box, Point size) {
    Point center = {(box.low.x + box.high.x) / 2, (box.low.y + box.high.y) / 2};
    return center.x > 0 && center.x < size.x && center.y > 0 && center.y < size.y;
}

static bool loses_center(const PathStep *step, Box box) {
    return step->move->kind == MOVE_CROP && step->move->crop.needs_centers &&
           !box_has_center_in(box, step->size);
}

double image_path_move_box(const ImagePath *path, Box *box) {
    *box = box_clip(*box, path->start_size);
    double share = box_area(*box) > 0;
    for (const PathStep *step = path->steps; share > 0 && step < path->steps + path->count; step++) {
        Box whole = box_move_corners(step->forward, *box);
        *box = box_clip(whole, step->size);
        double left = loses_center(step, whole) ? 0 : box_area(*box), all = box_area(whole);
        // A resize may round an edge to just past the image's.
        share *= left == 0 ? 0 : step->move->kind == MOVE_RESIZE ? 1 : left / all;
    }
    return share;
}

Box image_path_unpadded(const ImagePath *path) {
    Box box = {.high = path->start_size};
    for (const PathStep *step = path->steps; step < path->steps + path->count; step++)
        if (step->move->kind != MOVE_WARP)
            box = box_clip(box_move_corners(step->forward, box), step->size);
    return box;
}
