#include "transforms/warp.h"

#include <math.h>
#include <string.h>

#include "transforms/kernels.h"

enum { BORDER = WARP_TAPS / 2, PHASES = 1 << WARP_PHASE_BITS, WEIGHT_ONE = 1 << WARP_WEIGHT_BITS };

// Keeps fixed-point positions far from overflow.
#define LONGEST_SIDE ((int64_t)1 << 24)
#define PIXEL ((int64_t)1 << WARP_POSITION_BITS)

Affine warp_rotation(const Rgb *image, double degrees) {
    // A series, since libm's sine differs between machines. It has enough terms for half a turn.
    double angle = (degrees - 360 * rint(degrees / 360)) * (M_PI / 180), sine = 1, cosine = 1;
    for (int term = 30; term > 0; term -= 2) {
        sine = 1 - sine * angle * angle / (term * (term + 1));
        cosine = 1 - cosine * angle * angle / (term * (term - 1));
    }
    sine *= angle;
    double x = (double)image->width / 2, y = (double)image->height / 2;
    return (Affine){cosine, -sine, x - cosine * x + sine * y, sine, cosine, y - sine * x - cosine * y};
}

static int16_t to_weight(double share) {
    return (int16_t)(share * WEIGHT_ONE + (share < 0 ? -0.5 : 0.5));
}

// Pillow warps with the cubic of a = -1, not the a = -0.5 that it resizes with.
static void fill_weights(int16_t weights[PHASES][WARP_TAPS], WarpMethod method) {
    for (int phase = 0; phase < PHASES; phase++) {
        double t = (double)phase / PHASES, rest = 1 - t;
        int16_t *taps = weights[phase];
        bool is_cubic = method == WARP_BICUBIC;
        taps[0] = to_weight(is_cubic ? -t * rest * rest : 0);
        taps[2] = to_weight(is_cubic ? t + t * t * rest : method == WARP_BILINEAR ? t : t >= 0.5);
        taps[3] = to_weight(is_cubic ? -t * t * rest : 0);
        taps[1] = WEIGHT_ONE - taps[0] - taps[2] - taps[3];
    }
}

// Repeats the edges, so that the kernel needs no bounds.
static void copy_with_border(uint8_t *out, const Rgb *image) {
    int64_t row_bytes = image->width * RGB_CHANNELS;
    for (int64_t y = -BORDER; y < image->height + BORDER; y++) {
        const uint8_t *row = image->data + clamp64(y, 0, image->height - 1) * row_bytes;
        for (int i = 0; i < BORDER; i++, out += RGB_CHANNELS)
            memcpy(out, row, RGB_CHANNELS);
        out = mempcpy(out, row, row_bytes);
        for (int i = 0; i < BORDER; i++, out += RGB_CHANNELS)
            memcpy(out, row + row_bytes - RGB_CHANNELS, RGB_CHANNELS);
    }
}

static int64_t to_position(double pixels) {
    return llrint(pixels * (double)PIXEL);
}

static bool is_inside(const Rgb *image, const WarpRow *row, int64_t index) {
    int64_t x = row->x + index * row->step_x, y = row->y + index * row->step_y;
    return x >= 0 && x < image->width * PIXEL && y >= 0 && y < image->height * PIXEL;
}

// What lies inside is one run, since the row is a straight line through a rectangle.
static void fill_and_drop_ends(WarpRow *row, const Rgb *image, const uint8_t *fill) {
    while (row->count > 0 && !is_inside(image, row, row->count - 1))
        memcpy(row->out + --row->count * RGB_CHANNELS, fill, RGB_CHANNELS);
    for (; row->count > 0 && !is_inside(image, row, 0); row->count--) {
        row->out = mempcpy(row->out, fill, RGB_CHANNELS);
        row->x += row->step_x;
        row->y += row->step_y;
    }
}

bool warp_affine(const Rgb *image, Affine map, WarpMethod method, const uint8_t fill[RGB_CHANNELS],
                 Scratch *scratch, Error *error) {
    if (max64(image->height, image->width) > LONGEST_SIDE)
        return FAIL_SAMPLE(error, "a side of more than %" PRId64 " pixels cannot be warped", LONGEST_SIDE);
    if (rgb_pixels(image) == 0)
        return true;
    int64_t stride = (image->width + 2 * BORDER) * RGB_CHANNELS;
    uint8_t *bordered = scratch_alloc(scratch, (image->height + 2 * BORDER) * stride, error);
    if (!bordered)
        return false;
    copy_with_border(bordered, image);
    int16_t weights[PHASES][WARP_TAPS];
    fill_weights(weights, method);
    // From a point to its first tap in the bordered copy. The filters round to the closest phase.
    int64_t to_first_tap = PIXEL / 2 + (method == WARP_NEAREST ? 0 : PIXEL / PHASES / 2);
    for (int64_t y = 0; y < image->height; y++) {
        double middle = (double)y + 0.5;
        WarpRow row = {.out = image->data + y * image->width * RGB_CHANNELS,
                       .in = bordered,
                       .stride = stride,
                       .weights = weights[0],
                       .count = image->width,
                       .x = to_position(map.xx / 2 + map.xy * middle + map.x0),
                       .y = to_position(map.yx / 2 + map.yy * middle + map.y0),
                       .step_x = to_position(map.xx),
                       .step_y = to_position(map.yx)};
        fill_and_drop_ends(&row, image, fill);
        row.x += to_first_tap;
        row.y += to_first_tap;
        kernels.warp_row(&row);
    }
    return true;
}
