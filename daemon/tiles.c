#include "daemon/tiles.h"

#include <math.h>
#include <stdlib.h>

#include "transforms/undo.h"

enum {
    ZOOMED_SIDE = 128,
    LONGEST_SIDE = 512,
    MOST_COLOUR_CHANNELS = 4,
    MOST_CLASSES = 64,
    IGNORED_CLASS = 255
};

bool tiles_plan(Tiles *tiles, const Field *field) {
    const Shape *shape = &field->sample.shape;
    if (shape->rank < 2 || shape->rank > 4)
        return false;
    bool is_volume = shape->rank == 4 ||
                     (shape->rank == 3 && (shape->names[0] == 'D' || shape->sizes[2] > MOST_COLOUR_CHANNELS));
    *tiles = (Tiles){field, is_volume ? shape->sizes[0] : 1, shape->sizes[is_volume],
                     shape->sizes[is_volume + 1], .channels = shape_elements(shape, is_volume + 2)};
    int64_t side = max64(max64(tiles->height, tiles->width), 1);
    tiles->step = ceil_div(side, LONGEST_SIDE);
    tiles->zoom = max64(ZOOMED_SIDE / side, 1);
    tiles->size[0] = ceil_div(tiles->height, tiles->step) * tiles->zoom;
    tiles->size[1] = ceil_div(tiles->width, tiles->step) * tiles->zoom;
    // Without channels, a narrow table is more likely a list of boxes or points.
    return shape->rank > 2 || tiles->width > MOST_COLOUR_CHANNELS;
}

static int colours(const Tiles *tiles) {
    return tiles->channels == 3 || tiles->channels == 4 ? 3 : 1;
}

// `y` and `x` count the pixels that are kept.
static int64_t place_of(const Tiles *tiles, int tile, int64_t y, int64_t x) {
    return ((tile * (tiles->size[0] / tiles->zoom) + y) * (tiles->size[1] / tiles->zoom) + x) *
           colours(tiles);
}

static void take(void *context, int64_t offset, double value) {
    Tiles *tiles = context;
    int64_t channel = offset % tiles->channels, pixel = offset / tiles->channels;
    int64_t x = pixel % tiles->width, y = pixel / tiles->width % tiles->height;
    int64_t slice = pixel / tiles->width / tiles->height;
    int tile = tiles->tile_of_row[slice / tiles->depth];
    if (tile >= 0 && slice % tiles->depth == tiles->depth / 2 && channel < colours(tiles) &&
        y % tiles->step == 0 && x % tiles->step == 0)
        tiles->values[place_of(tiles, tile, y / tiles->step, x / tiles->step) + channel] =
            (float)(dtype_is_float(tiles->field->sample.dtype) ? value : rint(value));
}

static void choose_style(Tiles *tiles, int64_t count) {
    DType dtype = tiles->field->sample.dtype;
    bool is_mask = colours(tiles) == 1 && !dtype_is_float(dtype);
    tiles->low = INFINITY;
    tiles->high = -INFINITY;
    for (const float *value = tiles->values; value < tiles->values + count; value++) {
        tiles->low = fminf(tiles->low, *value);
        tiles->high = fmaxf(tiles->high, *value);
        if (*value < -1 || (*value >= MOST_CLASSES && *value != IGNORED_CLASS))
            is_mask = false;
    }
    tiles->style = is_mask || tiles->field->sample.is_mask
                       ? TILES_MASK
                       : (dtype == DTYPE_UINT8 ? TILES_PIXELS : TILES_STRETCHED);
}

bool tiles_read(Tiles *tiles, const View *view, const uint8_t *block, const int *tile_of_row, int64_t end_row,
                int count, Error *error) {
    int64_t value_count = place_of(tiles, count, 0, 0);
    tiles->tile_of_row = tile_of_row;
    tiles->values = malloc(value_count * sizeof(float));
    if (!tiles->values)
        return FAIL_NO_MEMORY(error);
    for (int64_t i = 0; i < value_count; i++)
        tiles->values[i] = NAN;
    undo_view(view, block, end_row * shape_elements(&tiles->field->sample.shape, 0), take, tiles);
    choose_style(tiles, value_count);
    return true;
}

void tiles_destroy(Tiles *tiles) {
    free(tiles->values);
    tiles->values = NULL;
}

// A class's six bits are dealt out to the channels, lowest first, so neighbouring classes differ the most.
static uint8_t class_colour(int number, int channel) {
    if (number < 0 || number == IGNORED_CLASS)
        return 255;
    return (number >> channel & 1) * 160 + (number >> (channel + 3) & 1) * 70;
}

static uint8_t shade(const Tiles *tiles, float value, int channel) {
    if (tiles->style == TILES_MASK)
        return class_colour((int)value, channel);
    if (tiles->style == TILES_STRETCHED)
        value = tiles->high > tiles->low ? (value - tiles->low) / (tiles->high - tiles->low) * 255 : 0;
    return (uint8_t)rintf(fminf(fmaxf(value, 0), 255));
}

void tiles_draw(const Tiles *tiles, int tile, Pixels out) {
    for (int64_t y = 0; y < tiles->size[0]; y++) {
        for (int64_t x = 0; x < tiles->size[1]; x++) {
            const float *pixel = tiles->values + place_of(tiles, tile, y / tiles->zoom, x / tiles->zoom);
            for (int channel = 0; channel < 3; channel++)
                if (!isnan(pixel[channel % colours(tiles)]))
                    out.data[y * out.stride + 3 * x + channel] =
                        shade(tiles, pixel[channel % colours(tiles)], channel);
        }
    }
}
