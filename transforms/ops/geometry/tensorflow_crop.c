#include "transforms/ops/geometry/tensorflow_crop.h"

#include <math.h>

static Region with_height(int64_t height, double aspect) {
    return (Region){.count = {height, llrint((double)height * aspect)}};
}

static double area_of(Region region) {
    return (double)region.count[0] * (double)region.count[1];
}

// The height is uniform, not the area, so small crops are the more frequent.
static bool draw_size(const TensorflowCrop *settings, const int64_t *sizes, Random *random, Region *crop) {
    double aspect = random_uniform(random, settings->aspect[0], settings->aspect[1]),
           whole = (double)sizes[0] * (double)sizes[1], least = settings->area[0] * whole,
           most = settings->area[1] * whole;
    int64_t tallest_that_fits = min64(sizes[0], (int64_t)(((double)sizes[1] + 0.5) / aspect));
    tallest_that_fits -= with_height(tallest_that_fits, aspect).count[1] > sizes[1];
    int64_t high = min64(llrint(sqrt(most / aspect)), tallest_that_fits),
            low = min64(llrint(sqrt(least / aspect)), high);
    *crop = with_height(low + random_below(random, high - low + 1), aspect);
    if (area_of(*crop) < least)
        *crop = with_height(crop->count[0] + 1, aspect);
    if (area_of(*crop) > most)
        *crop = with_height(crop->count[0] - 1, aspect);
    return area_of(*crop) >= fmax(least, 1) && area_of(*crop) <= most && crop->count[0] <= sizes[0] &&
           crop->count[1] <= sizes[1];
}

// TensorFlow cuts a box's float32 edges to whole pixels, and ignores a box that then has none.
static bool covers(Region crop, Box box, double share) {
    const float low[] = {(float)box.low.y, (float)box.low.x}, high[] = {(float)box.high.y, (float)box.high.x};
    double area = 1, inside = 1;
    for (int axis = 0; axis < 2; axis++) {
        int64_t first = (int64_t)low[axis], end = (int64_t)high[axis];
        area *= (double)(end - first);
        inside *= (double)max64(
            min64(end, crop.first[axis] + crop.count[axis]) - max64(first, crop.first[axis]), 0);
    }
    return area > 0 && inside / area >= share;
}

static bool covers_enough(Region crop, const int64_t *sizes, const Objects *objects, double share) {
    if (!objects || objects->count == 0)
        return covers(crop, (Box){.high = {(double)sizes[1], (double)sizes[0]}}, share);
    for (int64_t i = 0; i < objects->count; i++)
        if (covers(crop, objects->at[i].box, share))
            return true;
    return false;
}

Region tensorflow_crop_draw(const TensorflowCrop *settings, const int64_t sizes[2], const Objects *objects,
                            Random *random) {
    for (int64_t attempt = 0; attempt < settings->tries; attempt++) {
        Region crop;
        if (!draw_size(settings, sizes, random, &crop))
            continue;
        // TensorFlow never draws the last offset.
        for (int axis = 0; axis < 2; axis++)
            crop.first[axis] = random_below(random, max64(sizes[axis] - crop.count[axis], 1));
        if (covers_enough(crop, sizes, objects, settings->min_covered))
            return crop;
    }
    return (Region){.count = {sizes[0], sizes[1]}};
}
