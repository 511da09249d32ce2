// One value of a row: what it starts from, and its transforms. Most fields are sent as a tensor of the batch.
#pragma once

#include "infeed/cache/feature_cache.h"
#include "transforms/ops/chain.h"

enum { MAX_FIELDS = 64, MAX_VIEWS = 256, MAX_STACKED = 256 };

typedef struct Field {
    const char *name;
    ConfigLocation place;
    const Value *given;
    bool is_broken; // it, or a field that it needs, has a problem

    // Its keys.
    Texts from;
    const char *from_field, *follows, *layout, *mask_of;
    const Value *transforms;
    Ints shape;
    bool output, independent;
    int64_t views;
    double fill;

    Chain chain;
    Feature source; // unless it has a parent

    // dependencies.c works these out.
    struct Field *parent;      // that `from_field` names
    struct Field *leader;      // that it follows
    const struct Field *guide; // that one of its transforms looks at
    bool is_guide;
    int view_count;    // its own or inherited; 0 if it has no axis of views
    uint64_t salt;     // 0 unless its draws are its own
    bool decodes_late; // see SampleContext
    bool is_reused;    // its pixels are needed more than once
    // If its stored image is needed more than once: the first field that needs it.
    const struct Field *shares_image_of;

    // object_fields.c works these out.
    bool holds_objects;
    int object_decoder_end; // the number of the step after its decode_boxes or the like, or 0
    Feature *lists;         // that its transforms look at
    size_t list_count;

    // field_types.c works these out.
    SampleSpec feature;  // as it is read
    SampleSpec decoded;  // after its decoder, if it has one
    SampleSpec followed; // after its leader's moves, if it has one
    SampleSpec unmapped; // after all its sample transforms
    SampleSpec sample;   // after the pipeline's `map` too
    int64_t one_size[2]; // that its images must all have, or zeros

    const struct Field *image; // that it must stay aligned with; see mask_alignment.h
} Field;

typedef struct {
    const struct PythonFunction *function; // NULL if it has a problem
    ConfigLocation place;
} FieldsMap;

typedef struct {
    Field *at;
    int count;
    FieldsMap *map;              // NULL if the pipeline has none
    const struct Python *python; // NULL unless a row calls a function
} Fields;

#define EACH_FIELD(field, fields)           \
    Field *field = (fields)->at;            \
    field < (fields)->at + (fields)->count; \
    field++

extern const Arg field_args[];

// Reads the `fields` mapping. They live in the problems' arena, and need `fields_destroy` also after a
// failure.
void fields_parse(Fields *fields, const Value *given, const Caches *caches, Problems *problems);
void fields_destroy(Fields *fields);

// NULL, with a problem at `place`, if there is none of that name.
Field *fields_find(const Fields *fields, const char *name, ConfigLocation place, Problems *problems);

// Adds a problem at one of the field's keys, and marks the field as broken. Returns false.
bool field_refuse(Field *field, const char *key, Problems *problems, const char *format, ...) PRINTF_LIKE(4);

// The field that reads the feature which this one starts from.
Field *field_root(const Field *field);

// The field that it takes its geometry from: the one that it follows, or else starts from, or NULL.
static inline Field *field_before(const Field *field) {
    return field->leader ? field->leader : field->parent;
}

// The field that its geometry starts from, through those that it follows or starts from.
Field *field_origin(const Field *field);

// Whether the same random step draws the same numbers in both.
static inline bool fields_draw_alike(const Field *a, const Field *b) {
    return a->salt == b->salt && a->view_count == b->view_count;
}

static inline bool field_decodes_boxes(const Field *field) {
    return field->object_decoder_end &&
           field->chain.items[field->object_decoder_end - 1].op->decodes == OBJECTS_BOXES;
}

bool fields_hold_objects(const Fields *fields);

// The last of the field's steps that is this transform, also among those that it starts from. May be NULL.
const Transform *field_find_step(const Field *field, const Op *op);

// Of one row after the sample transforms, with its views.
Shape field_row_shape(const Field *field);
int64_t field_row_bytes(const Field *field);

// Plans the tensor transforms before number `end`. The caller destroys the view, also after a failure.
bool field_view(const Field *field, int end, int64_t rows, int64_t memory_limit, View *view, Error *error);

uint64_t field_hash(const Field *field, uint64_t hash);
