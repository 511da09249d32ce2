#include "daemon/commands/pictures/thumbnails.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "transforms/kernels/cast.h"
#include "transforms/layout/undo.h"

enum {
    ZOOMED_SIDE = 128,
    LONGEST_SIDE = 512,
    MAX_COLOUR_CHANNELS = 4,
    MAX_CLASSES = 64,
    MAX_FRAMES_SHOWN = 4,
    IGNORED_CLASS = 255
};

static bool has_bands(const Field *field) {
    return field->sample.traits & TRAIT_HAS_BANDS;
}

static bool plan(Thumbnails *thumbnails, const Field *field, DType dtype, const Shape *shape, int views,
                 int64_t longest_side) {
    if (field->holds_objects || dtype_is_encoded(dtype) || shape_spatial_rank(shape) < 2 || shape->rank > 4)
        return false;
    bool is_deep = shape->rank == 3 && shape->sizes[2] > MAX_COLOUR_CHANNELS && !has_bands(field);
    bool is_volume = shape->rank == 4 || (shape->rank == 3 && strchr("TD", shape->names[0])) || is_deep;
    *thumbnails = (Thumbnails){field, is_volume ? shape->sizes[0] : 1, shape->sizes[is_volume],
                               shape->sizes[is_volume + 1], .channels = shape_elements(shape, is_volume + 2)};
    thumbnails->frames = is_volume && shape_is_clip(shape) ? min64(thumbnails->depth, MAX_FRAMES_SHOWN) : 1;
    thumbnails->dtype = dtype;
    thumbnails->views_in_row = views;
    thumbnails->views = (int)clamp64(views, 1, THUMBNAILS_MAX_VIEWS);
    int64_t side = max64(max64(thumbnails->height, thumbnails->width), 1);
    thumbnails->step = ceil_div(side, longest_side);
    thumbnails->zoom = max64(ZOOMED_SIDE / side, 1);
    thumbnails->size[0] = ceil_div(thumbnails->height, thumbnails->step) * thumbnails->zoom;
    thumbnails->size[1] =
        ceil_div(thumbnails->width, thumbnails->step) * thumbnails->zoom * thumbnails->frames;
    // Without channels, a narrow table is more likely a list of boxes or points.
    return shape->rank > 2 || thumbnails->width > MAX_COLOUR_CHANNELS;
}

bool thumbnails_plan(Thumbnails *thumbnails, const Field *field) {
    return field->output && plan(thumbnails, field, field->sample.dtype, &field->sample.shape,
                                 (int)max64(field->view_count, 1), LONGEST_SIDE);
}

static int colours(const Thumbnails *thumbnails) {
    bool may_be_colours = thumbnails->channels <= MAX_COLOUR_CHANNELS || has_bands(thumbnails->field);
    return thumbnails->channels >= 3 && may_be_colours ? 3 : 1;
}

int64_t thumbnails_place(const Thumbnails *thumbnails, int tile, int64_t y, int64_t x) {
    return ((tile * (thumbnails->size[0] / thumbnails->zoom) + y) * (thumbnails->size[1] / thumbnails->zoom) +
            x) *
           colours(thumbnails);
}

int64_t thumbnails_slice(const Thumbnails *thumbnails, int64_t place) {
    return thumbnails->frames == 1 ? thumbnails->depth / 2
                                   : place * (thumbnails->depth - 1) / (thumbnails->frames - 1);
}

static void take(void *context, int64_t offset, double value) {
    Thumbnails *thumbnails = context;
    int64_t channel = offset % thumbnails->channels, pixel = offset / thumbnails->channels;
    int64_t x = pixel % thumbnails->width, y = pixel / thumbnails->width % thumbnails->height;
    int64_t slice = pixel / thumbnails->width / thumbnails->height;
    int64_t picture = slice / thumbnails->depth, per_row = thumbnails->views_in_row;
    int view = (int)(picture % per_row), sample = thumbnails->tile_of_row[picture / per_row];
    int tile = sample >= 0 && view < thumbnails->views ? sample * thumbnails->views + view : -1;
    int64_t step = thumbnails->step;
    if (tile < 0 || channel >= colours(thumbnails) || y % step != 0 || x % step != 0)
        return;
    for (int64_t place = 0; place < thumbnails->frames; place++) {
        if (slice % thumbnails->depth != thumbnails_slice(thumbnails, place))
            continue;
        int64_t column = place * ceil_div(thumbnails->width, step) + x / step;
        thumbnails->values[thumbnails_place(thumbnails, tile, y / step, column) + channel] =
            (float)(dtype_is_float(thumbnails->dtype) ? value : rint(value));
    }
}

static void choose_style(Thumbnails *thumbnails, int64_t count) {
    DType dtype = thumbnails->dtype;
    bool is_mask = colours(thumbnails) == 1 && !dtype_is_float(dtype) && !has_bands(thumbnails->field);
    thumbnails->low = INFINITY;
    thumbnails->high = -INFINITY;
    for (const float *value = thumbnails->values; value < thumbnails->values + count; value++) {
        if (isinf(*value))
            continue;
        thumbnails->low = fminf(thumbnails->low, *value);
        thumbnails->high = fmaxf(thumbnails->high, *value);
        if (*value < -1 || (*value >= MAX_CLASSES && *value != IGNORED_CLASS))
            is_mask = false;
    }
    // An array of floats that follows an image is more likely a depth map than classes.
    is_mask |= thumbnails->field->sample.is_mask && !(thumbnails->field->leader && dtype_is_float(dtype));
    thumbnails->style =
        is_mask ? THUMBNAILS_MASK : (dtype == DTYPE_UINT8 ? THUMBNAILS_PIXELS : THUMBNAILS_STRETCHED);
}

bool thumbnails_read(Thumbnails *thumbnails, const View *view, const uint8_t *block, const int *tile_of_row,
                     int64_t end_row, int count, Error *error) {
    int64_t value_count = thumbnails_place(thumbnails, count * thumbnails->views, 0, 0);
    thumbnails->tile_of_row = tile_of_row;
    thumbnails->tile_count = count * thumbnails->views;
    thumbnails->values = malloc(value_count * sizeof(float));
    if (!thumbnails->values)
        return FAIL_NO_MEMORY(error);
    for (int64_t i = 0; i < value_count; i++)
        thumbnails->values[i] = NAN;
    Shape row = field_row_shape(thumbnails->field);
    undo_view(view, block, end_row * shape_elements(&row, 0), take, thumbnails);
    choose_style(thumbnails, value_count);
    return true;
}

bool thumbnails_of_sample(Thumbnails *thumbnails, const Field *field, const Sample *sample,
                          int64_t longest_side) {
    if (shape_elements(&sample->shape, 0) == 0 ||
        !plan(thumbnails, field, sample->dtype, &sample->shape, 1, longest_side))
        return false;
    static const int only_tile = 0;
    int64_t value_count = thumbnails_place(thumbnails, 1, 0, 0),
            slice = thumbnails->height * thumbnails->width * thumbnails->channels;
    thumbnails->tile_of_row = &only_tile;
    thumbnails->tile_count = 1;
    thumbnails->values = calloc(value_count, sizeof(float));
    if (!thumbnails->values)
        return false;
    for (int64_t i = 0; i < thumbnails->frames * slice; i++) {
        int64_t offset = thumbnails_slice(thumbnails, i / slice) * slice + i % slice;
        take(thumbnails, offset,
             cast_to_double(sample->data + offset * dtype_size(sample->dtype), sample->dtype));
    }
    choose_style(thumbnails, value_count);
    return true;
}

void thumbnails_destroy(Thumbnails *thumbnails) {
    for (int i = 0; thumbnails->opened && i < thumbnails->tile_count; i++)
        free(thumbnails->opened[i]);
    free((void *)thumbnails->opened);
    thumbnails->opened = NULL;
    free(thumbnails->values);
    thumbnails->values = NULL;
}

// A class's six bits are dealt out to the channels, lowest first, so neighbouring classes differ the most.
static uint8_t class_colour(int number, int channel) {
    if (number < 0 || number == IGNORED_CLASS)
        return 255;
    return (number >> channel & 1) * 160 + (number >> (channel + 3) & 1) * 70;
}

static uint8_t shade(const Thumbnails *thumbnails, float value, int channel) {
    if (thumbnails->style == THUMBNAILS_MASK)
        return class_colour((int)value, channel);
    if (thumbnails->style == THUMBNAILS_STRETCHED)
        value = thumbnails->high > thumbnails->low
                    ? (value - thumbnails->low) / (thumbnails->high - thumbnails->low) * 255
                    : 0;
    return (uint8_t)rintf(fminf(fmaxf(value, 0), 255));
}

bool thumbnails_open_tile(Thumbnails *thumbnails, int number, OpenTile *tile) {
    if (!thumbnails->opened)
        thumbnails->opened = (uint8_t **)calloc(thumbnails->tile_count, sizeof *thumbnails->opened);
    tile->scale = (double)thumbnails->zoom / (double)thumbnails->step;
    if (thumbnails->depth > 1 || !thumbnails->opened ||
        !canvas_create(&tile->canvas, thumbnails->size[0], thumbnails->size[1], &(Error){0}))
        return false;
    thumbnails_draw(thumbnails, number, canvas_at(&tile->canvas, 0, 0));
    free(thumbnails->opened[number]);
    thumbnails->opened[number] = tile->canvas.rgb;
    return true;
}

void thumbnails_draw(const Thumbnails *thumbnails, int tile, Pixels out) {
    const uint8_t *opened = thumbnails->opened ? thumbnails->opened[tile] : NULL;
    for (int64_t y = 0; opened && y < thumbnails->size[0]; y++)
        memcpy(out.data + y * out.stride, opened + y * thumbnails->size[1] * 3, thumbnails->size[1] * 3);
    for (int64_t y = 0; !opened && y < thumbnails->size[0]; y++) {
        for (int64_t x = 0; x < thumbnails->size[1]; x++) {
            const float *pixel = thumbnails->values + thumbnails_place(thumbnails, tile, y / thumbnails->zoom,
                                                                       x / thumbnails->zoom);
            for (int channel = 0; channel < 3; channel++)
                if (!isnan(pixel[channel % colours(thumbnails)]))
                    out.data[y * out.stride + 3 * x + channel] =
                        shade(thumbnails, pixel[channel % colours(thumbnails)], channel);
        }
    }
}
