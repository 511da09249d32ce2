#include "transforms/geometry/instance_mask.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

#include "transforms/geometry/polygon.h"

// Jansson's tree takes at most this many bytes for each byte of text.
enum { TREE_BYTES = 64 };

typedef struct {
    const int64_t *size;
    const Region *window;
    uint8_t *out;
    Scratch *scratch;
} Drawing;

static bool check_size(const Drawing *drawing, double height, double width, Error *error) {
    return (height == (double)drawing->size[0] && width == (double)drawing->size[1]) ||
           FAIL_SAMPLE(error, "its mask is %gx%g pixels, but the image is %" PRId64 "x%" PRId64, width,
                       height, drawing->size[1], drawing->size[0]);
}

static bool draw_png(const Drawing *drawing, Bytes stored, Error *error) {
    Image image;
    if (!image_open(&image, stored, error) ||
        !check_size(drawing, (double)image.size[0], (double)image.size[1], error))
        return false;
    uint8_t *values = scratch_alloc(drawing->scratch, image.size[0] * image.size[1], error);
    if (!values || !png_decode_values(&image, 1, values, error))
        return false;
    const Region *window = drawing->window;
    for (int64_t y = 0, width = window->count[1]; y < window->count[0]; y++) {
        const uint8_t *in = values + (window->first[0] + y) * image.size[1] + window->first[1];
        uint8_t *out = drawing->out + y * width;
        for (int64_t x = 0; x < width; x++)
            out[x] = in[x] != 0;
    }
    return true;
}

static bool read_corners(const json_t *polygon, Point scale, Point *corners, Error *error) {
    size_t count = json_array_size(polygon);
    if (!json_is_array(polygon))
        return FAIL_SAMPLE(error, "its segmentation must be a list of polygons, each a list of numbers");
    if (count % 2 != 0 || count < 6)
        return FAIL_SAMPLE(error, "it has a polygon of %zu numbers; one needs x and y of at least 3 points",
                           count);
    for (size_t i = 0; i < count; i++) {
        const json_t *number = json_array_get(polygon, i);
        double value = json_number_value(number) * (i % 2 ? scale.y : scale.x);
        if (!json_is_number(number) || fabs(value) > POLYGON_MAX_COORDINATE)
            return FAIL_SAMPLE(error, "entry %zu of its polygon is not a number within %g of 0", i,
                               POLYGON_MAX_COORDINATE);
        *(i % 2 ? &corners[i / 2].y : &corners[i / 2].x) = value;
    }
    return true;
}

static bool draw_polygons(const Drawing *drawing, const json_t *polygons, Point scale, Error *error) {
    const Region *window = drawing->window;
    uint8_t *work = scratch_alloc(drawing->scratch, window->count[0] * window->count[1], error);
    for (size_t i = 0; work && i < json_array_size(polygons); i++) {
        const json_t *polygon = json_array_get(polygons, i);
        int64_t count = (int64_t)json_array_size(polygon) / 2;
        Point *corners = scratch_alloc(drawing->scratch, count * (int64_t)sizeof *corners, error);
        if (!corners || !read_corners(polygon, scale, corners, error))
            return false;
        polygon_fill(corners, count, window, drawing->out, work);
    }
    return work != NULL;
}

// Runs go down the columns, and every second one is the object's.
typedef struct {
    const Drawing *drawing;
    int64_t count, place;
} Runs;

static bool add_run(Runs *runs, double length, Error *error) {
    const Region *window = runs->drawing->window;
    int64_t height = runs->drawing->size[0], start = runs->place;
    if (!(length >= 0 && length == floor(length) &&
          length <= (double)(height * runs->drawing->size[1] - start)))
        return FAIL_SAMPLE(error, "run %" PRId64 " of its mask does not fit the image", runs->count);
    runs->place += (int64_t)length;
    if (runs->count++ % 2 == 0)
        return true;
    int64_t end_column = min64(ceil_div(runs->place, height), window->first[1] + window->count[1]);
    for (int64_t column = max64(start / height, window->first[1]); column < end_column; column++) {
        int64_t top = column * height + window->first[0], end = min64(runs->place - top, window->count[0]);
        for (int64_t y = max64(start - top, 0); y < end; y++)
            runs->drawing->out[y * window->count[1] + column - window->first[1]] = 1;
    }
    return true;
}

// A number is groups of five bits, lowest first, in two's complement. A character is '0' plus a group, plus
// 32 if another follows. From the fourth run on, the number is the difference from the run before the last.
static bool add_compressed_runs(Runs *runs, const char *text, Error *error) {
    enum { GROUP_BITS = 5, MORE = 1 << GROUP_BITS, MAX_BITS = 40 };
    int64_t earlier[2] = {0, 0};
    while (*text) {
        int64_t number = 0, group = MORE, bits = 0;
        for (; group & MORE; bits += GROUP_BITS) {
            group = *text++ - '0';
            if (group < 0 || group >= 2 * (int64_t)MORE || bits >= MAX_BITS)
                return FAIL_SAMPLE(error, "its mask's counts are not COCO's compressed run lengths");
            number += group % MORE << bits;
        }
        number -= number >> (bits - 1) << bits;
        int64_t *length = &earlier[runs->count % 2];
        *length = number + (runs->count > 2 ? *length : 0);
        if (!add_run(runs, (double)*length, error))
            return false;
    }
    return true;
}

static bool draw_runs(const Drawing *drawing, const json_t *mask, Error *error) {
    const json_t *size = json_object_get(mask, "size"), *counts = json_object_get(mask, "counts");
    if (json_array_size(size) != 2 || !(json_is_array(counts) || json_is_string(counts)))
        return FAIL_SAMPLE(error,
                           "its segmentation is neither a list of polygons nor has `size` and `counts`");
    Runs runs = {drawing};
    bool ok = check_size(drawing, json_number_value(json_array_get(size, 0)),
                         json_number_value(json_array_get(size, 1)), error) &&
              (!json_is_string(counts) || add_compressed_runs(&runs, json_string_value(counts), error));
    for (size_t i = 0; ok && i < json_array_size(counts); i++) {
        const json_t *length = json_array_get(counts, i);
        ok = add_run(&runs, json_is_number(length) ? json_number_value(length) : NAN, error);
    }
    int64_t total = drawing->size[0] * drawing->size[1];
    return ok &&
           (runs.place == total ||
            FAIL_SAMPLE(error, "its mask's runs cover %" PRId64 " of %" PRId64 " pixels", runs.place, total));
}

bool instance_mask_draw(Bytes stored, const int64_t size[2], const Region *window, uint8_t *out,
                        Scratch *scratch, Error *error) {
    const Drawing drawing = {size, window, out, scratch};
    if (png_codec.recognises(stored))
        return draw_png(&drawing, stored, error);
    if (!scratch_charge(scratch, size_multiply((int64_t)stored.size, TREE_BYTES), error))
        return false;
    json_error_t problem;
    json_t *mask = json_loadb((const char *)stored.data, stored.size, JSON_DECODE_INT_AS_REAL, &problem);
    // Jansson gives no message for some allocations that fail.
    if (!mask && (!problem.text[0] || json_error_code(&problem) == json_error_out_of_memory))
        return FAIL_NO_MEMORY(error);
    if (!mask)
        return FAIL_SAMPLE(error, "its mask is neither a PNG nor COCO's JSON: %s", problem.text);
    memset(out, 0, window->count[0] * window->count[1]);
    const json_t *fractions = json_object_get(mask, "fractions");
    bool ok = json_is_array(mask) ? draw_polygons(&drawing, mask, (Point){1, 1}, error)
              : json_is_array(fractions)
                  ? draw_polygons(&drawing, fractions, (Point){(double)size[1], (double)size[0]}, error)
                  : draw_runs(&drawing, mask, error);
    json_decref(mask);
    return ok;
}
