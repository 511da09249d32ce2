// Notes which objects the fields of a row hold, for the commands that draw or count them.
#pragma once

#include "infeed/pipeline/row.h"
#include "transforms/geometry/objects.h"

// One view of one field. What it points to lives in the row's scratch.
typedef struct {
    Observer observer;
    const Objects *first, *last; // after the first step that had objects, and after the latest
    const Move *last_move;
} SeenField;

typedef struct {
    RowObserver observer; // for the row
    const Fields *fields;
    SeenField *views[MAX_FIELDS];
} ObjectWatch;

// It lives in the arena, and serves for one row after another.
ObjectWatch *object_watch_create(const Fields *fields, Arena *arena);

// A field without views gives the same for any `view`.
SeenField *object_watch_at(const ObjectWatch *watch, const Field *field, int view);

// The image that a field of objects follows, or NULL.
const Field *objects_image(const Field *field);

// The field that first lists the objects which this one holds: usually the one with decode_boxes.
const Field *objects_origin(const Field *field);

// The list that gives the classes of this field's objects, or NULL.
const Field *objects_class_field(const Fields *fields, const Field *field);

// The name or else the number of a stored object's class. Without classes, "#" and its own number.
Text objects_name(const Row *row, const Field *field, int64_t number);
