// Tells, for each step of a sample, which objects it left, and draws them.
#include "daemon/commands/explain/explain.h"

enum { SENT_PICTURE_SIDE = 640 };

// The objects of one list after one step. The numbers rise.
typedef struct {
    const KeptObject *at;
    int64_t count;
} Kept;

static json_t *describe(const Row *row, const Field *field, int64_t number) {
    return json_pack("{sI so}", "number", (json_int_t)number, "name",
                     explain_text(objects_name(row, field, number).chars));
}

// `before` is NULL for all that are stored.
static void add_objects(json_t *step, const Row *row, const Field *field, const Kept *before, Kept now,
                        int64_t stored_count) {
    json_t *kept = json_array(), *dropped = json_array();
    for (int64_t i = 0, left = 0; i < (before ? before->count : stored_count); i++) {
        int64_t number = before ? before->at[i].number : i;
        bool stays = now.at && left < now.count && now.at[left].number == number;
        left += stays;
        json_array_append_new(stays ? kept : dropped, describe(row, field, number));
    }
    json_object_set_new(step, "objects", json_pack("{so so}", "kept", kept, "dropped", dropped));
}

static void tell_list(const Row *row, const WatchedView *list) {
    Kept before = {0};
    for (size_t i = 0; i < list->trace_count; i++) {
        const Objects *objects = list->traces[i].objects;
        json_t *step = json_array_get(list->steps, i);
        if (!objects)
            continue;
        Kept now = {objects->at, objects->count};
        // The list that this one follows or starts from has told what that lost.
        if (!before.at && objects_origin(list->field) != list->field)
            before = now;
        add_objects(step, row, list->field, before.at ? &before : NULL, now, objects->stored_count);
        before = now;
    }
}

static bool move_boxes(const Objects *objects, const Trace *image, Kept *kept, Scratch *scratch) {
    ImagePath path;
    Error ignored;
    KeptObject *at = scratch_alloc(scratch, objects->stored_count * (int64_t)sizeof *at, &ignored);
    if (!at || !image_path_from_trace(&path, image, scratch, &ignored))
        return false;
    *kept = (Kept){at};
    for (int64_t i = 0; i < objects->stored_count; i++) {
        at[kept->count] = (KeptObject){i, objects->stored_boxes[i]};
        kept->count += image_path_move_box(&path, &at[kept->count].box) > 0;
    }
    return true;
}

// Boxes are moved once, at the end, so the image's earlier steps are gone through again here.
static void tell_image(const Explainer *explainer, const Row *row, const WatchedView *image,
                       const Field *boxes, const Objects *objects) {
    Kept before = {0}, now;
    for (size_t i = 0; i < image->trace_count; i++) {
        json_t *step = json_array_get(image->steps, i), *picture = json_object_get(step, "picture");
        if (!trace_starts_alike(&image->traces[i], objects->image) ||
            !move_boxes(objects, &image->traces[i], &now, row->scratch))
            continue;
        add_objects(step, row, boxes, before.at ? &before : NULL, now, objects->stored_count);
        before = now;
        OpenTile tile;
        if (!picture ||
            !thumbnails_open_tile(&explainer->pictures->at[json_integer_value(picture)], 0, &tile))
            continue;
        for (const KeptObject *object = now.at; object < now.at + now.count; object++) {
            Text name = {0}, class = objects_name(row, boxes, object->number);
            text_append(&name, "#%" PRId64 " %s", object->number, class.chars[0] == '#' ? "" : class.chars);
            draw_box(&tile, object->box, object->number, name.chars);
        }
    }
}

static void draw_sent(const Explainer *explainer, const Row *row, const ObjectWatch *watch,
                      const WatchedView *image, json_t *entry) {
    const Field *field = image->field;
    bool has_objects = false;
    for (EACH_FIELD(other, row->fields))
        has_objects |= draw_objects_fits(watch, other, field, image->view);
    if (!has_objects)
        return;
    Pictures *pictures = explainer->pictures;
    Sample sent = sample_dense(field->sample.dtype, &field->sample.shape,
                               row->out[field - row->fields->at] +
                                   image->view * (field_row_bytes(field) / max64(field->view_count, 1)));
    Thumbnails picture;
    OpenTile tile;
    if (!thumbnails_of_sample(&picture, field, &sent, SENT_PICTURE_SIDE))
        return;
    if (thumbnails_open_tile(&picture, 0, &tile))
        draw_objects(&tile, row, watch, field, image->view);
    json_t *step = explain_shape("with the objects that are sent", sent.dtype, &sent.shape);
    json_object_set_new(step, "picture", json_integer((json_int_t)pictures->count));
    json_object_set_new(entry, "with_objects", step);
    *ARENA_PUSH(&pictures->arena, pictures->at, pictures->count) = picture;
}

void explain_objects(const Explainer *explainer, const Row *row, const ObjectWatch *watch,
                     const WatchedView *view, bool is_whole, json_t *entry) {
    // Nothing is known of what a `map` did to the objects.
    WatchedView traced = *view;
    traced.trace_count -= is_whole && row->fields->map && view->field->output;
    if (view->field->holds_objects) {
        tell_list(row, &traced);
        return;
    }
    for (EACH_FIELD(boxes, row->fields)) {
        const Objects *objects = object_watch_at(watch, boxes, view->view)->first;
        if (boxes->leader == view->field && objects && objects->stored_boxes) {
            tell_image(explainer, row, &traced, boxes, objects);
            break;
        }
    }
    if (is_whole && explainer->pictures && view->field->output)
        draw_sent(explainer, row, watch, view, entry);
}
