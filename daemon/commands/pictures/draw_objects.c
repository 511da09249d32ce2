#include "daemon/commands/pictures/draw_objects.h"

#include <math.h>
#include <string.h>

#include "transforms/kernels/cast.h"
#include "transforms/ops/objects/object_ops.h"

enum { LINE_WIDTH = 2, POINT_RADIUS = 2 };

// All are light enough for black letters.
static const uint8_t *colour_of(int64_t number) {
    static const uint8_t colours[][3] = {{255, 80, 80},  {60, 220, 60},   {90, 160, 255}, {255, 220, 0},
                                         {255, 90, 255}, {0, 230, 230},   {255, 150, 30}, {180, 130, 255},
                                         {190, 255, 90}, {255, 180, 200}, {0, 190, 140}};
    return colours[number % (int64_t)COUNT_OF(colours)];
}

// A coordinate on the tile. It may be anything, if a function made it.
static int64_t scaled(const OpenTile *tile, double coordinate) {
    return llrint(fmin(fmax(coordinate * tile->scale, -1e6), 1e6));
}

void draw_box(const OpenTile *tile, Box box, int64_t number, const char *name) {
    const Canvas *canvas = &tile->canvas;
    const uint8_t *colour = colour_of(number);
    int64_t top = scaled(tile, box.low.y), left = scaled(tile, box.low.x),
            height = max64(scaled(tile, box.high.y) - top, LINE_WIDTH),
            width = max64(scaled(tile, box.high.x) - left, LINE_WIDTH);
    canvas_fill(canvas, top, left, LINE_WIDTH, width, colour);
    canvas_fill(canvas, top + height - LINE_WIDTH, left, LINE_WIDTH, width, colour);
    canvas_fill(canvas, top, left, height, LINE_WIDTH, colour);
    canvas_fill(canvas, top, left + width - LINE_WIDTH, height, LINE_WIDTH, colour);
    canvas_tag(canvas, top - CANVAS_TAG_HEIGHT, left, name, colour);
}

// One view of a list, as it is sent.
typedef struct {
    const Row *row;
    const Field *field;
    const uint8_t *elements;
    const Objects *objects;
    int64_t count;
} Sent;

static Sent sent_by(const Row *row, const ObjectWatch *watch, const Field *field, int view) {
    int64_t views = max64(field->view_count, 1), rows = field->sample.shape.sizes[0];
    const Objects *objects = object_watch_at(watch, field, view)->last;
    // A `map` may drop objects or add some. Padding draws nothing.
    return (Sent){row, field,
                  row->out[field - row->fields->at] + view % views * (field_row_bytes(field) / views),
                  objects, row->fields->map ? rows : min64(objects->count, rows)};
}

static double element_of(const Sent *sent, int64_t entry, int64_t offset) {
    const SampleSpec *spec = &sent->field->sample;
    int64_t element = entry * shape_elements(&spec->shape, 1) + offset;
    return cast_to_double(sent->elements + element * dtype_size(spec->dtype), spec->dtype);
}

static int64_t number_of(const Sent *sent, int64_t entry) {
    return entry < sent->objects->count ? sent->objects->at[entry].number
                                        : sent->objects->stored_count + entry;
}

static ObjectKind kind_of(const Field *field) {
    const Shape *shape = &field->sample.shape;
    if (shape->rank == 2 && shape->sizes[1] == BOX_NUMBERS && field_find_step(field, &op_decode_boxes))
        return OBJECTS_BOXES;
    if (shape->rank == 3 && shape->sizes[2] == KEYPOINT_NUMBERS && field_find_step(field, &op_decode_points))
        return OBJECTS_POINTS;
    return shape->rank == 3 && field_find_step(field, &op_decode_instances) ? OBJECTS_INSTANCES
                                                                            : OBJECTS_NONE;
}

// A field of the same objects that is sent, and has this kind or else is `wanted`.
static bool find_sent(const Sent *own, const ObjectWatch *watch, int view, const Field *wanted, Sent *found) {
    for (EACH_FIELD(field, own->row->fields)) {
        if (field->output && field->holds_objects && objects_origin(field) == objects_origin(own->field) &&
            object_watch_at(watch, field, view)->last &&
            (wanted ? field == wanted : kind_of(field) == OBJECTS_BOXES)) {
            *found = sent_by(own->row, watch, field, view);
            return true;
        }
    }
    return false;
}

static Box box_of(const Sent *boxes, int64_t entry) {
    double numbers[BOX_NUMBERS];
    bool is_padding = true;
    for (int i = 0; i < BOX_NUMBERS; i++) {
        numbers[i] = element_of(boxes, entry, i);
        is_padding &= numbers[i] == numbers[0];
    }
    if (is_padding && entry >= boxes->objects->count)
        return (Box){0};
    const Transform *encoding = field_find_step(boxes->field, &op_encode_boxes);
    return encoding ? encode_boxes_undo(encoding->params, &boxes->objects->path, numbers)
                    : box_read(BOX_XYXY, numbers);
}

// A `map` may have changed the order, so then only the class that is sent says what an entry is.
static Text name_of(const Sent *boxes, const ObjectWatch *watch, int view, int64_t entry) {
    const Field *field = objects_class_field(boxes->row->fields, boxes->field);
    Sent classes;
    Text name = {0};
    if (!boxes->row->fields->map)
        return objects_name(boxes->row, boxes->field, number_of(boxes, entry));
    if (field && field->sample.shape.rank == 1 && find_sent(boxes, watch, view, field, &classes) &&
        entry < classes.count)
        text_append(&name, "%g", element_of(&classes, entry, 0));
    return name;
}

static void draw_boxes(const OpenTile *tile, const Sent *boxes, const ObjectWatch *watch, int view) {
    for (int64_t i = 0; i < boxes->count; i++)
        if (box_area(box_of(boxes, i)) > 0)
            draw_box(tile, box_of(boxes, i), number_of(boxes, i), name_of(boxes, watch, view, i).chars);
}

static void draw_points(const OpenTile *tile, const Sent *points) {
    for (int64_t i = 0; i < points->count; i++) {
        for (int64_t at = 0; at < shape_elements(&points->field->sample.shape, 1); at += KEYPOINT_NUMBERS) {
            if (!(element_of(points, i, at + 2) > 0))
                continue;
            int64_t x = scaled(tile, element_of(points, i, at)),
                    y = scaled(tile, element_of(points, i, at + 1));
            for (int64_t radius = POINT_RADIUS + 1; radius >= POINT_RADIUS; radius--)
                canvas_fill(&tile->canvas, y - radius, x - radius, 2 * radius, 2 * radius,
                            radius == POINT_RADIUS ? colour_of(number_of(points, i)) : (uint8_t[3]){0});
        }
    }
}

// Tints the pixels that the mask covers once it is stretched over `box`.
static void draw_mask(const OpenTile *tile, const Sent *masks, int64_t entry, Box box) {
    const int64_t *sizes = masks->field->sample.shape.sizes;
    const uint8_t *colour = colour_of(number_of(masks, entry));
    int64_t top = scaled(tile, box.low.y), left = scaled(tile, box.low.x), bottom = scaled(tile, box.high.y),
            right = scaled(tile, box.high.x);
    for (int64_t y = max64(top, 0); y < min64(bottom, tile->canvas.height); y++) {
        int64_t row = (2 * (y - top) + 1) * sizes[1] / (2 * (bottom - top));
        for (int64_t x = max64(left, 0); x < min64(right, tile->canvas.width); x++) {
            int64_t column = (2 * (x - left) + 1) * sizes[2] / (2 * (right - left));
            uint8_t *pixel = canvas_at(&tile->canvas, y, x).data;
            if (element_of(masks, entry, row * sizes[2] + column) >= 0.5)
                for (int channel = 0; channel < 3; channel++)
                    pixel[channel] = (pixel[channel] + colour[channel]) / 2;
        }
    }
}

static void draw_masks(const OpenTile *tile, const Sent *masks, const ObjectWatch *watch, int view) {
    const int64_t *sizes = masks->field->sample.shape.sizes;
    bool is_cropped = field_find_step(masks->field, &op_crop_to_boxes);
    Sent boxes;
    bool has_mapped_boxes = masks->row->fields->map && find_sent(masks, watch, view, NULL, &boxes);
    for (int64_t i = 0; i < masks->count; i++) {
        if (!is_cropped)
            draw_mask(tile, masks, i, (Box){.high = {(double)sizes[2], (double)sizes[1]}});
        else if (i < (has_mapped_boxes ? boxes.count : masks->objects->count))
            draw_mask(tile, masks, i, has_mapped_boxes ? box_of(&boxes, i) : masks->objects->at[i].box);
    }
}

bool draw_objects_fits(const ObjectWatch *watch, const Field *field, const Field *image, int view) {
    if (!field->output || !field->holds_objects || !kind_of(field))
        return false;
    const Objects *objects = object_watch_at(watch, field, view)->last;
    const Field *followed = image;
    while (followed && followed != objects_image(field))
        followed = followed->parent;
    return followed && objects && objects->image &&
           objects->image->last == object_watch_at(watch, image, view)->last_move &&
           (followed == image || shape_spatial_rank(&image->sample.shape) < image->sample.shape.rank);
}

void draw_objects(const OpenTile *tile, const Row *row, const ObjectWatch *watch, const Field *image,
                  int view) {
    static const ObjectKind layers[] = {OBJECTS_INSTANCES, OBJECTS_BOXES, OBJECTS_POINTS};
    for (size_t layer = 0; layer < COUNT_OF(layers); layer++) {
        for (EACH_FIELD(field, row->fields)) {
            if (kind_of(field) != layers[layer] || !draw_objects_fits(watch, field, image, view))
                continue;
            Sent sent = sent_by(row, watch, field, view);
            if (layers[layer] == OBJECTS_INSTANCES)
                draw_masks(tile, &sent, watch, view);
            else if (layers[layer] == OBJECTS_BOXES)
                draw_boxes(tile, &sent, watch, view);
            else
                draw_points(tile, &sent);
        }
    }
}
