#include "transforms/geometry/polygon.h"

#include <stdlib.h>
#include <string.h>

// The middle of column c lies between the fine columns FINE * c + BEFORE_MIDDLE and the next.
enum { FINE = 5, BEFORE_MIDDLE = 2 };

// Toward zero, as pycocotools does it.
static int64_t nearest(double value) {
    return (int64_t)(value + 0.5);
}

typedef struct {
    int64_t x, y;
} FinePoint;

static FinePoint snap(Point point) {
    return (FinePoint){nearest(FINE * point.x), nearest(FINE * point.y)};
}

// The first pixel whose middle comes after the fine coordinate.
static int64_t pixel_after(int64_t fine) {
    return fine < 0 ? 0 : (fine + FINE - 1 - BEFORE_MIDDLE) / FINE;
}

// The upper of the two points between which the edge passes from fine column `x` to the next.
static int64_t crossing(FinePoint left, FinePoint right, int64_t x) {
    int64_t width = right.x - left.x, height = llabs(right.y - left.y);
    if (width >= height) {
        double slope = (double)(right.y - left.y) / (double)width;
        return nearest((double)left.y + slope * (double)(x - left.x + (slope < 0)));
    }
    FinePoint top = left.y < right.y ? left : right;
    double slope = (double)(left.y < right.y ? width : -width) / (double)height;
    int64_t before = 0, after = height;
    while (after - before > 1) {
        int64_t middle = (before + after) / 2;
        bool is_right = nearest((double)top.x + slope * (double)middle) > x;
        *(is_right == (slope > 0) ? &after : &before) = middle;
    }
    return top.y + before;
}

static void mark_edge(FinePoint a, FinePoint b, const Region *part, uint8_t *changes) {
    FinePoint left = a.x < b.x ? a : b, right = a.x < b.x ? b : a;
    int64_t end = min64(pixel_after(right.x), part->first[1] + part->count[1]);
    for (int64_t column = max64(pixel_after(left.x), part->first[1]); column < end; column++) {
        int64_t row = pixel_after(crossing(left, right, FINE * column + BEFORE_MIDDLE)) - part->first[0];
        if (row < part->count[0])
            changes[max64(row, 0) * part->count[1] + column - part->first[1]] ^= 1;
    }
}

// The part of the window that the polygon can reach.
static Region reach(const Point *corners, int64_t count, const Region *window) {
    int64_t low[2] = {INT64_MAX, INT64_MAX}, high[2] = {0, 0};
    for (const Point *corner = corners; corner < corners + count; corner++) {
        FinePoint fine = snap(*corner);
        for (int axis = 0; axis < 2; axis++) {
            low[axis] = min64(low[axis], pixel_after(axis ? fine.x : fine.y));
            high[axis] = max64(high[axis], pixel_after(axis ? fine.x : fine.y));
        }
    }
    Region part;
    for (int axis = 0; axis < 2; axis++) {
        part.first[axis] = max64(low[axis], window->first[axis]);
        part.count[axis] = min64(high[axis], window->first[axis] + window->count[axis]) - part.first[axis];
    }
    return part;
}

static void fill_row(uint8_t *restrict out, uint8_t *restrict changes, const uint8_t *restrict above,
                     int64_t width) {
    for (int64_t x = 0; x < width; x++)
        out[x] |= changes[x] ^= above ? above[x] : 0;
}

void polygon_fill(const Point *corners, int64_t count, const Region *window, uint8_t *out, uint8_t *work) {
    Region part = reach(corners, count, window);
    int64_t width = part.count[1];
    if (part.count[0] <= 0 || width <= 0)
        return;
    memset(work, 0, part.count[0] * width);
    for (int64_t i = 0; i < count; i++)
        mark_edge(snap(corners[i]), snap(corners[(i + 1) % count]), &part, work);
    out += (part.first[0] - window->first[0]) * window->count[1] + part.first[1] - window->first[1];
    for (int64_t y = 0; y < part.count[0]; y++)
        fill_row(out + y * window->count[1], work + y * width, y ? work + (y - 1) * width : NULL, width);
}
