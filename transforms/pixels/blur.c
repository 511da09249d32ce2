// A blur is a resize to the same size with other weights, so it runs on the resize's kernels.
#include "transforms/pixels/blur.h"

#include <math.h>
#include <string.h>

#include "transforms/pixels/resize.h"
#include "transforms/random.h"

enum { MAX_RADIUS = BLUR_MAX_TAPS / 2, WEIGHT_ONE = 1 << (FILTER_BITS - FILTER_LOW_BITS) };

typedef struct {
    int radius;                  // without the taps whose weight rounds to 0
    int weights[MAX_RADIUS + 1]; // by the distance from the centre
} Bell;

// The running sum is rounded, not each weight, so they add up to one and a flat colour stays as it is.
static Bell make_bell(int radius, double sigma) {
    double heights[MAX_RADIUS + 1], total = 1, beyond = 0;
    for (int distance = 1; distance <= radius; distance++) {
        heights[distance] = random_exp(-distance * distance / (2 * sigma * sigma));
        total += 2 * heights[distance];
    }
    Bell bell = {0};
    int given = 0;
    for (int distance = radius; distance > 0; distance--) {
        beyond += heights[distance];
        bell.weights[distance] = (int)lrint(beyond / total * WEIGHT_ONE) - given;
        given += bell.weights[distance];
        if (given > 0 && bell.radius == 0)
            bell.radius = distance;
    }
    bell.weights[0] = WEIGHT_ONE - 2 * given;
    return bell;
}

static int64_t mirrored(int64_t index, int64_t size) {
    while (size > 1 && (index < 0 || index >= size))
        index = index < 0 ? -index : 2 * (size - 1) - index;
    return size > 1 ? index : 0;
}

// A tap beyond the edge gives its weight to the pixel that it mirrors.
static bool plan_axis(Filter *filter, const Bell *bell, int64_t size, Scratch *scratch, Error *error) {
    int64_t taps = min64(2 * bell->radius + 1, size), pairs = ceil_div(taps, 2),
            pitch = round_up(size, FILTER_GROUP);
    int64_t first_bytes = pitch * (int64_t)sizeof(int32_t),
            weight_bytes = pairs * pitch * 2 * (int64_t)sizeof(int16_t);
    int32_t *first = scratch_alloc(scratch, first_bytes, error);
    int16_t *weights = first ? scratch_alloc(scratch, weight_bytes, error) : NULL;
    if (!weights)
        return false;
    *filter = (Filter){(int)size, (int)pairs, (int)pitch, memset(first, 0, first_bytes),
                       memset(weights, 0, weight_bytes)};
    for (int64_t output = 0; output < size; output++) {
        first[output] = (int32_t)clamp64(output - bell->radius, 0, size - taps);
        for (int offset = -bell->radius; offset <= bell->radius; offset++) {
            int64_t tap = mirrored(output + offset, size) - first[output];
            int16_t *weight = &weights[(tap / 2 * pitch + output) * 2 + tap % 2];
            *weight = (int16_t)(*weight + bell->weights[offset < 0 ? -offset : offset]);
        }
    }
    return true;
}

bool blur_gaussian(uint8_t *out, const Rgb *image, int taps, double sigma, Scratch *scratch, Error *error) {
    assert(taps % 2 == 1 && taps <= BLUR_MAX_TAPS);
    Bell bell = make_bell(taps / 2, sigma);
    ResizePlan plan = {.method = RESIZE_BILINEAR, .in_count = {image->height, image->width}};
    return plan_axis(&plan.filters[0], &bell, image->height, scratch, error) &&
           plan_axis(&plan.filters[1], &bell, image->width, scratch, error) &&
           resize_run(&plan, out, image->data, image->width * RGB_CHANNELS, RGB_CHANNELS, scratch, error);
}
