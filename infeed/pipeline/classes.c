#include "infeed/pipeline/classes.h"

#include <string.h>

#include "base/log.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "infeed/dataset/mixture_classes.h"
#include "infeed/store/lines.h"
#include "transforms/ops/sample/class_index.h"

#define EACH_STEP(step, field)                                 \
    Transform *step = (field)->chain.items;                    \
    step < (field)->chain.items + (field)->chain.sample_count; \
    step++

static ClassIndex *index_of(const Transform *step) {
    return step->op == &op_class_index ? step->params : NULL;
}

static void finish(Field *field, Transform *step, bool ok, const Error *error, Problems *problems) {
    const ClassIndex *index = step->params;
    for (size_t i = 0; i < index->count; i++)
        step->content_hash = text_hash(index->names[i], mix64(step->content_hash));
    if (ok)
        return;
    field->is_broken = true;
    problems->may_pass |= error_may_pass(error);
    problems_add(problems, step->place, "field \"%s\": class_index: %s", field->name, error->message);
}

static bool add_given(ClassIndex *index, Arena *arena, Error *error) {
    const Value *given = index->classes;
    const char *path = given->kind == VALUE_SCALAR ? value_path(arena, given) : NULL;
    Paths names = {0};
    if (path && !lines_read(path, arena, &names, error))
        return false;
    for (size_t i = 0; !path && i < given->count; i++)
        *ARENA_PUSH(arena, names.at, names.count) = value_at(given, i)->text;
    for (size_t i = 0; i < names.count; i++) {
        Bytes name = text_bytes(names.at[i]);
        bool ok = name.size == 0 ? REFUSE(error, "it is blank, which would shift the classes after it")
                  : class_index_find(index, name) >= 0 ? REFUSE(error, "it names \"%s\" again", names.at[i])
                                                       : class_index_add(index, name, error);
        if (!ok)
            return path ? FAIL_AT(error, "%s:%zu", path, i + 1) : FAIL_AT(error, "entry %zu", i + 1);
    }
    return names.count > 0 || REFUSE(error, "%s names no class", path);
}

void classes_load_given(Fields *fields, Problems *problems) {
    for (EACH_FIELD(field, fields)) {
        for (EACH_STEP(step, field)) {
            if (field->is_broken || !index_of(step) || !index_of(step)->classes)
                continue;
            Arena arena = {0};
            Error error;
            finish(field, step, add_given(step->params, &arena, &error), &error, problems);
            arena_destroy(&arena);
        }
    }
}

typedef struct {
    const Source *source;
    const Field *field;
    const Transform *step;
    uint64_t piece_size;
    Budget budget;
    ProgressBar bar;
    pthread_mutex_t lock; // for the step's classes
    Error first_bad;      // of the first piece
} Collection;

static bool collect_from(const Collection *collection, uint64_t id, ClassIndex *found, Scratch *scratch,
                         Error *error) {
    const Field *field = collection->field;
    Record record;
    Sample sample;
    Trace trace = {0};
    SampleContext context = {.scratch = scratch, .trace = &trace};
    if (!source_read(collection->source, id, &record, scratch, error))
        return record_blame(&record, error);
    record.keeps_text = !field->source.name.is_stack; // which saves `feature_read` a copy of the record
    // A sample of another type is bad when its turn comes.
    return (feature_read(&field->source.name, collection->source, &record, &sample, scratch, error) &&
            (sample.dtype != field->feature.dtype ||
             (chain_run(&field->chain, 0, (int)(collection->step - field->chain.items), &sample, &context,
                        error) &&
              class_index_collect(found, &sample, &context, error)))) ||
           record_blame(&record, error);
}

static bool merge(Collection *collection, const ClassIndex *found, Error *error) {
    ClassIndex *all = collection->step->params;
    bool ok = true;
    pthread_mutex_lock(&collection->lock);
    for (size_t i = 0; ok && i < found->count; i++) {
        Bytes name = text_bytes(found->names[i]);
        ok = class_index_find(all, name) >= 0 || class_index_add(all, name, error);
    }
    pthread_mutex_unlock(&collection->lock);
    return ok;
}

static bool collect_piece(void *untyped, size_t number, Error *error) {
    Collection *collection = untyped;
    uint64_t first = number * collection->piece_size,
             count =
                 min64((int64_t)collection->piece_size, (int64_t)(collection->source->sample_count - first));
    ClassIndex found = {.separator = index_of(collection->step)->separator};
    Scratch scratch = {.budget = &collection->budget};
    bool ok = true;
    for (uint64_t id = first; ok && id < first + count; id++) {
        if (!collect_from(collection, id, &found, &scratch, error)) {
            ok = error->kind == ERROR_BAD_SAMPLE;
            if (number == 0 && !collection->first_bad.kind)
                collection->first_bad = *error;
        }
        scratch_reset(&scratch);
    }
    scratch_destroy(&scratch);
    ok = ok && merge(collection, &found, error);
    arena_destroy(&found.arena);
    progress_add(&collection->bar, count);
    return ok;
}

// Steps before it may only take the names out of the stored bytes, which is the same in every epoch.
static bool can_collect(const Field *field, const Transform *step) {
    const Transform *first = field->chain.items;
    return !field->parent && (step == first || (step == first + 1 && first->op->takes_bytes &&
                                                !transform_is_random(first) && !first->op->function_name));
}

static bool collect(const Source *given, const Field *field, const Transform *step, int64_t memory_limit,
                    Arena *arena, Error *error) {
    if (!can_collect(field, step))
        return REFUSE(error, "after other steps it cannot find the classes by itself; give it `classes`");
    // A type that the steps do not take is reported with the shape rules.
    SampleSpec spec = field->feature;
    for (const Transform *own = field->chain.items; own <= step; own++)
        if (!chain_infer(own, &spec, error))
            return true;
    Paths wanted = {0};
    feature_name_list(&field->source.name, &wanted, arena);
    const Source *source = source_whole(given, wanted, arena);
    int64_t total = (int64_t)source->sample_count, piece_size = clamp64(total / 1000, 64, 16384);
    Collection collection = {source,
                             field,
                             step,
                             piece_size,
                             .budget.limit = memory_limit,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .first_bad.message = "every list is empty"};
    progress_begin(&collection.bar, "finding the classes", total);
    bool ok = parallel_each(ceil_div(total, piece_size), collect_piece, &collection, error);
    progress_end(&collection.bar);
    class_index_sort(step->params);
    return ok && (index_of(step)->count > 0 ||
                  REFUSE(error, "no sample has a class: %s", collection.first_bad.message));
}

// "Cat" or "cat." beside "cat" is more often a slip than a class, and so is "1.0" beside "1".
static void warn_of_near_twins(const Field *field, const ClassIndex *index, Arena *arena) {
    ClassIndex lowered = {0};
    for (size_t i = 0; i < index->count; i++) {
        char *name = arena_strdup(arena, index->names[i]);
        for (char *letter = name; *letter; letter++)
            *letter = (char)(*letter >= 'A' && *letter <= 'Z' ? *letter - 'A' + 'a' : *letter);
        Bytes bytes = text_bytes(name);
        bytes.size -= bytes.size > 1 && name[bytes.size - 1] == '.';
        bytes.size -= bytes.size > 2 && memcmp(name + bytes.size - 2, ".0", 2) == 0 ? 2 : 0;
        int64_t other = class_index_find(&lowered, bytes);
        if (other >= 0)
            log_warning("field \"%s\": \"%s\" and \"%s\" are nearly the same name, but two classes",
                        field->name, index->names[other], index->names[i]);
        if (other >= 0 || !class_index_add(&lowered, bytes, &(Error){0}))
            break;
    }
    arena_destroy(&lowered.arena);
}

void classes_collect(Fields *fields, const Source *source, int64_t memory_limit, Problems *problems) {
    for (EACH_FIELD(field, fields)) {
        for (EACH_STEP(step, field)) {
            if (field->is_broken || !index_of(step) || index_of(step)->classes)
                continue;
            Arena arena = {0};
            Error error;
            finish(field, step, collect(source, field, step, memory_limit, &arena, &error), &error, problems);
            warn_of_near_twins(field, step->params, &arena);
            arena_destroy(&arena);
        }
    }
}

Paths classes_of_field(const Field *field) {
    const Transform *step = field_find_step(field, &op_class_index);
    return step ? (Paths){index_of(step)->names, index_of(step)->count} : (Paths){0};
}

bool classes_are_stored_for(const Field *field) {
    const Field *root = field_root(field);
    return classes_of_field(field).count == 0 && !dtype_is_encoded(root->feature.dtype) &&
           feature_seems_label(root->source.name.text);
}

Paths classes_of_pipeline(const Fields *fields, const Source *source) {
    Paths first = {0};
    for (EACH_FIELD(field, fields)) {
        Paths own = classes_are_stored_for(field) ? source->classes : classes_of_field(field);
        if (own.count > 0 && strcmp(field->name, "label") == 0)
            return own;
        first = first.count ? first : own;
    }
    return first.count ? first : source->classes;
}
