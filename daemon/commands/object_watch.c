#include "daemon/commands/object_watch.h"

#include <string.h>

#include "transforms/kernels/cast.h"

static void ignore_draw(Observer *observer, const char *name, double value) {
    (void)observer, (void)name, (void)value;
}

static void on_step(Observer *observer, ObservedStep step, const Sample *sample, const Trace *trace) {
    (void)step, (void)sample;
    SeenField *seen = CONTAINER_OF(observer, SeenField, observer);
    seen->first = seen->first ? seen->first : trace->objects;
    seen->last = trace->objects;
    seen->last_move = trace->last;
}

static Observer *begin(RowObserver *observer, const Field *field, int view) {
    SeenField *seen = object_watch_at(CONTAINER_OF(observer, ObjectWatch, observer), field, view);
    *seen = (SeenField){{ignore_draw, on_step}};
    return &seen->observer;
}

ObjectWatch *object_watch_create(const Fields *fields, Arena *arena) {
    ObjectWatch *watch = ARENA_NEW(arena, ObjectWatch);
    *watch = (ObjectWatch){{begin}, fields};
    for (int i = 0; i < fields->count; i++)
        watch->views[i] = arena_alloc(arena, max64(fields->at[i].view_count, 1), sizeof(SeenField));
    return watch;
}

SeenField *object_watch_at(const ObjectWatch *watch, const Field *field, int view) {
    return &watch->views[field - watch->fields->at][view % max64(field->view_count, 1)];
}

const Field *objects_origin(const Field *field) {
    while (field_before(field) && field_before(field)->holds_objects)
        field = field_before(field);
    return field;
}

const Field *objects_image(const Field *field) {
    return objects_origin(field)->leader;
}

static bool reads(const Field *field, const char *feature) {
    return strcmp(field->source.name.text, feature) == 0;
}

// Higher for a list that says more about the classes, and 0 for one that is about something else.
static int rank_as_classes(const Field *field) {
    if (field->parent || field->object_decoder_end || field->feature.shape.rank != 1)
        return 0;
    const char *feature = field->source.name.text;
    bool is_named = false;
    for (const char *const *word = (const char *const[]){"class", "label", "categor", NULL}; *word; word++)
        is_named |= strcasestr(feature, *word) || strcasestr(field->name, *word);
    if (field->feature.dtype == DTYPE_BYTES_LIST)
        return is_named ? 4 : 1;
    if (dtype_is_encoded(field->feature.dtype) || !is_named)
        return 0;
    return reads(field, "label") || reads(field, "category_id") ? 3 : 2;
}

const Field *objects_class_field(const Fields *fields, const Field *field) {
    const Field *best = NULL;
    for (EACH_FIELD(other, fields))
        if (other->holds_objects && objects_origin(other) == objects_origin(field) &&
            rank_as_classes(other) > (best ? rank_as_classes(best) : 0))
            best = other;
    return best;
}

static const char *class_name(const Source *source, const Field *classes, int64_t value) {
    for (size_t i = 0; source->class_ids && reads(classes, "category_id") && i < source->classes.count; i++)
        if (source->class_ids[i] == value)
            return source->classes.at[i];
    return reads(classes, "label") && (uint64_t)value < source->classes.count ? source->classes.at[value]
                                                                              : NULL;
}

Text objects_name(const Row *row, const Field *field, int64_t number) {
    const Field *classes = objects_class_field(row->fields, field);
    Budget budget = {.limit = row->scratch->budget->limit};
    Scratch scratch = {.budget = &budget};
    Text name = {0};
    Sample list;
    if (!classes ||
        !feature_read(&classes->source.name, row->source, row->record, &list, &scratch, &(Error){0}) ||
        list.dtype == DTYPE_BYTES || list.shape.rank != 1 || number >= list.shape.sizes[0]) {
        text_append(&name, "#%" PRId64, number);
    } else if (list.dtype == DTYPE_BYTES_LIST) {
        Bytes text = sample_items(&list)[number];
        text_append(&name, "%.*s", (int)min64((int64_t)text.size, sizeof name), (const char *)text.data);
    } else {
        int64_t value = cast_to_int64(list.data + number * list.strides[0], list.dtype);
        const char *known = class_name(row->source, classes, value);
        if (known)
            text_append(&name, "%s", known);
        else
            text_append(&name, "%" PRId64, value);
    }
    scratch_destroy(&scratch);
    return name;
}
