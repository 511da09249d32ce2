#include "daemon/commands/check/check_classes.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "infeed/pipeline/classes.h"

typedef struct {
    const char *name;
    int64_t number;
} Class;

// Sorted by name, and then by number.
typedef struct {
    const Pipeline *pipeline;
    const Field *field;
    bool is_clients; // its names are the client's `classes`
    Class *at;
    size_t count;
} Numbering;

static int compare_classes(const void *a, const void *b) {
    const Class *left = a, *right = b;
    int order = strcmp(left->name, right->name);
    return order ? order : (left->number > right->number) - (left->number < right->number);
}

static Numbering numbering_of(const Pipeline *pipeline, const Field *field, Arena *arena) {
    const Source *source = pipeline->source;
    bool is_stored = classes_are_stored_for(field);
    Paths names = is_stored ? source->classes : classes_of_field(field);
    bool has_ids =
        is_stored && source->class_ids && strcmp(field_root(field)->source.name.text, "category_id") == 0;
    Numbering numbering = {pipeline, field, names.at == pipeline->classes.at && !has_ids,
                           arena_alloc(arena, names.count + 1, sizeof(Class)), names.count};
    for (size_t i = 0; i < names.count; i++)
        numbering.at[i] = (Class){names.at[i], has_ids ? source->class_ids[i] : (int64_t)i};
    qsort(numbering.at, numbering.count, sizeof(Class), compare_classes);
    return numbering;
}

static bool warn_if_different(const Numbering *a, const Numbering *b) {
    const Class *left = a->at, *right = b->at, *example[2] = {0};
    size_t different = 0;
    Text cause = {0};
    while (left < a->at + a->count && right < b->at + b->count) {
        int order = strcmp(left->name, right->name);
        if (order != 0 && !cause.chars[0])
            text_append(&cause, ", and %s has no \"%s\"", (order < 0 ? b : a)->pipeline->name,
                        (order < 0 ? left : right)->name);
        if (order == 0 && left->number != right->number && different++ == 0) {
            example[0] = left;
            example[1] = right;
        }
        left += order <= 0;
        right += order >= 0;
    }
    if (!example[0])
        return false;
    log_warning("pipelines %s and %s number %s differently in the field \"%s\": \"%s\" is %" PRId64
                " in %s but %" PRId64 " in %s%s; give both the same `classes`",
                a->pipeline->name, b->pipeline->name, text_count(different, "class").chars, b->field->name,
                example[0]->name, example[0]->number, a->pipeline->name, example[1]->number,
                b->pipeline->name, cause.chars);
    return true;
}

static bool are_comparable(const Numbering *a, const Numbering *b) {
    return a->pipeline != b->pipeline &&
           (strcmp(a->field->name, b->field->name) == 0 || (a->is_clients && b->is_clients));
}

void check_classes(const Config *config) {
    Arena arena = {0};
    Numbering *all = NULL;
    size_t count = 0;
    for (const Pipeline *pipeline = config->pipelines; pipeline < config->pipelines + config->pipeline_count;
         pipeline++) {
        for (EACH_FIELD(field, &pipeline->fields)) {
            Numbering own = field->output ? numbering_of(pipeline, field, &arena) : (Numbering){0};
            if (own.count == 0)
                continue;
            for (size_t i = 0; i < count; i++)
                if (are_comparable(&all[i], &own) && warn_if_different(&all[i], &own))
                    break;
            *ARENA_PUSH(&arena, all, count) = own;
        }
    }
    arena_destroy(&arena);
}
