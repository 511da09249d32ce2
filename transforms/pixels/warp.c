#include "transforms/pixels/warp.h"

#include <math.h>
#include <string.h>

#include "transforms/kernels/kernels.h"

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
        taps[2] = to_weight(is_cubic ? t + t * t * rest : t);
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

// The positions that output row `y` shows.
static WarpRow place_row(Affine map, int64_t y, int64_t width) {
    double middle = (double)y + 0.5;
    return (WarpRow){.count = width,
                     .x = to_position(map.xx / 2 + map.xy * middle + map.x0),
                     .y = to_position(map.yx / 2 + map.yy * middle + map.y0),
                     .step_x = to_position(map.xx),
                     .step_y = to_position(map.yx)};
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

// The kernel would give the same, at 16 taps for each pixel.
static void copy_nearest(WarpRow row) {
    row.in += BORDER * (row.stride + RGB_CHANNELS);
    if (row.count > 0 && row.step_x == PIXEL && row.step_y == 0) {
        memcpy(row.out, warp_first_tap(&row), row.count * RGB_CHANNELS);
        return;
    }
    for (; row.count > 0; row.count--, row.x += row.step_x, row.y += row.step_y)
        row.out = mempcpy(row.out, warp_first_tap(&row), RGB_CHANNELS);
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
    if (method != WARP_NEAREST)
        fill_weights(weights, method);
    // From a point to its first tap in the bordered copy. The filters round to the closest phase.
    int64_t to_first_tap = PIXEL / 2 + PIXEL / PHASES / 2;
    for (int64_t y = 0; y < image->height; y++) {
        WarpRow row = place_row(map, y, image->width);
        row.out = image->data + y * image->width * RGB_CHANNELS;
        row.in = bordered;
        row.stride = stride;
        row.weights = weights[0];
        fill_and_drop_ends(&row, image, fill);
        if (method == WARP_NEAREST) {
            copy_nearest(row);
            continue;
        }
        row.x += to_first_tap;
        row.y += to_first_tap;
        kernels.warp_row(&row);
    }
    return true;
}

void warp_nearest(uint8_t *out, const uint8_t *in, const int64_t size[2], int64_t pixel_bytes, Affine map) {
    const Rgb bounds = {.height = size[0], .width = size[1]};
    for (int64_t y = 0; y < size[0]; y++) {
        WarpRow row = place_row(map, y, size[1]);
        for (int64_t x = 0; x < size[1]; x++, out += pixel_bytes) {
            if (!is_inside(&bounds, &row, x))
                continue;
            int64_t from = (row.y + x * row.step_y) / PIXEL * size[1] + (row.x + x * row.step_x) / PIXEL;
            if (pixel_bytes == 1)
                *out = in[from];
            else
                memcpy(out, in + from * pixel_bytes, pixel_bytes);
        }
    }
}
