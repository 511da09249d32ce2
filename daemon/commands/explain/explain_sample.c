// Watches the evaluator make one sample, and notes each step.
#include <isa-l/crc.h>
#include <math.h>
#include <string.h>

#include "daemon/commands/explain/explain.h"
#include "transforms/kernels/cast.h"

enum { MAX_VALUES_SHOWN = 16, PICTURE_SIDE = 320 };

// One view of one field.
typedef struct Watch {
    Observer observer;
    const Explainer *explainer;
    const Field *field;
    int view;
    json_t *steps, *draws;
    const Move *last_move;
    struct Watch *next;
    Arena *arena;
    Observer *of_objects;
    Trace *traces; // after each step
    size_t trace_count;
} Watch;

typedef struct {
    RowObserver observer;
    const Explainer *explainer;
    Arena arena;
    Watch *watches;
    ObjectWatch *objects;
} Watches;

json_t *explain_text(const char *raw) {
    char escaped[4 * PATH_MAX];
    text_escape(escaped, sizeof escaped, raw);
    return json_string(escaped);
}

static json_t *list_sizes(const int64_t *sizes, int count) {
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(list, json_integer(sizes[i]));
    return list;
}

json_t *explain_shape(const char *name, DType dtype, const Shape *shape) {
    return json_pack("{so ss so}", "name", explain_text(name), "dtype", dtype_name(dtype), "shape",
                     list_sizes(shape->sizes, shape->rank));
}

// JSON has no NaN and no infinity.
static json_t *number(double value) {
    if (!isfinite(value))
        return json_sprintf("%g", value);
    return value == rint(value) && fabs(value) < 0x1p53 ? json_integer((json_int_t)value) : json_real(value);
}

static void on_draw(Observer *observer, const char *name, double value) {
    json_array_append_new(
        CONTAINER_OF(observer, Watch, observer)->draws,
        json_pack("{ss so}", "name", name, "value", isnan(value) ? json_null() : number(value)));
}

// A crop is traced one axis at a time, and told as one box.
static void add_crop(json_t *moves, const Move *move, int rank) {
    json_t *last = json_array_get(moves, json_array_size(moves) - 1);
    if (!json_object_get(last, "start")) {
        last = json_pack("{ss so}", "name", "crop", "start", list_sizes((int64_t[MAX_RANK]){0}, rank));
        json_array_append_new(moves, last);
    }
    json_t *start = json_array_get(json_object_get(last, "start"), move->crop.axis);
    json_integer_set(start, json_integer_value(start) + move->crop.first);
    json_object_set_new(last, "size", list_sizes(move->sizes, rank));
}

static void add_moves(json_t *moves, const Move *move, const Move *known, int rank) {
    if (move == known || !move)
        return;
    add_moves(moves, move->previous, known, rank);
    if (move->kind == MOVE_CROP)
        add_crop(moves, move, rank);
    else if (move->kind == MOVE_FLIP)
        json_array_append_new(moves, json_pack("{ss si}", "name", "flip", "axis", move->flipped_axis));
    else if (move->kind == MOVE_RESIZE)
        json_array_append_new(moves,
                              json_pack("{ss so}", "name", "resize", "size", list_sizes(move->sizes, rank)));
    else if (move->kind == MOVE_PAD)
        json_array_append_new(moves, json_pack("{ss so so}", "name", "pad", "before",
                                               list_sizes(move->padding_before, rank), "size",
                                               list_sizes(move->sizes, rank)));
    else
        json_array_append_new(moves, json_pack("{ss}", "name", "warp"));
}

static json_t *list_values(DType dtype, const uint8_t *elements, int64_t count) {
    json_t *values = json_array();
    for (int64_t i = 0; i < count; i++, elements += dtype_size(dtype))
        json_array_append_new(values, dtype_is_float(dtype) ? number(cast_to_double(elements, dtype))
                                                            : json_integer(cast_to_int64(elements, dtype)));
    return values;
}

// Such as image_info: the image that it starts from has been drawn already.
static bool is_measure(const Field *field) {
    return field->parent && field->chain.sample_count > 0 && field->chain.items[0].op->only_measures;
}

static void add_content(const Explainer *explainer, const Field *field, const Sample *dense, json_t *step) {
    int64_t count = shape_elements(&dense->shape, 0);
    json_object_set_new(step, "crc32",
                        json_integer(crc32_gzip_refl(0, dense->data, count * dtype_size(dense->dtype))));
    if (count <= MAX_VALUES_SHOWN)
        json_object_set_new(step, "values", list_values(dense->dtype, dense->data, count));
    Pictures *pictures = explainer->pictures;
    Thumbnails picture;
    if (!pictures || is_measure(field) || !thumbnails_of_sample(&picture, field, dense, PICTURE_SIDE))
        return;
    json_object_set_new(step, "picture", json_integer((json_int_t)pictures->count));
    *ARENA_PUSH(&pictures->arena, pictures->at, pictures->count) = picture;
}

// The pending work is done on a copy and in memory of its own, so the row goes on as it would unwatched. It
// may fail where the row does not, as when a later crop misses the damage in an image.
static void look_at(const Watch *watch, Sample copy, json_t *step) {
    Budget budget = {.limit = watch->explainer->memory_limit};
    Scratch scratch = {.budget = &budget};
    SampleContext context = {.scratch = &scratch, .is_mask = watch->field->sample.is_mask};
    Error error;
    if (sample_realize(&copy, &context, &error))
        add_content(watch->explainer, watch->field, &copy, step);
    else
        json_object_set_new(step, "unreadable", explain_text(error.message));
    scratch_destroy(&scratch);
}

static void on_step(Observer *observer, ObservedStep seen, const Sample *sample, const Trace *trace) {
    Watch *watch = CONTAINER_OF(observer, Watch, observer);
    json_t *step = explain_shape(seen.name, sample->dtype, &sample->shape), *moves = json_array();
    if (json_array_size(watch->steps) > 0) // the moves before that are its parent's
        add_moves(moves, trace->last, watch->last_move,
                  trace->patch_side ? 2 : shape_spatial_rank(&sample->shape) - shape_is_clip(&sample->shape));
    watch->last_move = trace->last;
    *ARENA_PUSH(watch->arena, watch->traces, watch->trace_count) = *trace;
    watch->of_objects->step(watch->of_objects, seen, sample, trace);
    json_object_update_new(step, json_pack("{si sb so so}", "depth", seen.depth, "skipped", seen.is_skipped,
                                           "draws", watch->draws, "moves", moves));
    watch->draws = json_array();
    if (!dtype_is_encoded(sample->dtype))
        look_at(watch, *sample, step);
    json_array_append_new(watch->steps, step);
}

static Watch *find_watch(const Watches *all, const Field *field, int view) {
    Watch *watch = all->watches;
    while (watch && (watch->field != field || watch->view != view))
        watch = watch->next;
    return watch;
}

// If a row is tried again, the newest watch hides the others.
static Observer *begin_watch(RowObserver *observer, const Field *field, int view) {
    Watches *all = CONTAINER_OF(observer, Watches, observer);
    Watch *watch = ARENA_NEW(&all->arena, Watch);
    *watch = (Watch){{on_draw, on_step},
                     all->explainer,
                     field,
                     view,
                     json_array(),
                     json_array(),
                     .next = all->watches,
                     &all->arena,
                     all->objects->observer.begin(&all->objects->observer, field, view)};
    all->watches = watch;
    return &watch->observer;
}

static json_t *list_fields(const Watches *all, const Row *row, bool ok, const Error *error) {
    json_t *list = json_array();
    for (EACH_FIELD(field, &all->explainer->plan->pipeline->fields)) {
        const Watch *watch;
        for (int view = 0; (watch = find_watch(all, field, view)); view++) {
            json_t *entry = json_pack("{so so sb sO}", "name", explain_text(field->name), "view",
                                      field->view_count ? json_integer(view) : json_null(), "output",
                                      field->output, "steps", watch->steps);
            // After other failures, the row's memory may be gone.
            if (ok || error->kind == ERROR_BAD_SAMPLE)
                explain_objects(all->explainer, row, all->objects,
                                &(WatchedView){field, view, watch->steps, watch->traces, watch->trace_count},
                                ok, entry);
            json_array_append_new(list, entry);
        }
    }
    return list;
}

static void add_origin(const Record *record, json_t *result) {
    Text key = {0};
    if (record->key.data)
        text_append(&key, "%.*s", (int)record->key.size, record->key.data);
    json_object_update_new(
        result, json_pack("{so? so? so?}", "file", record->file ? explain_text(record->file->path) : NULL,
                          "record", record->file && record->number >= 0 ? json_integer(record->number) : NULL,
                          "key", record->key.data ? explain_text(key.chars) : NULL));
    if (record->is_mixed)
        json_object_set_new(result, "source", json_integer(record->source_number));
    if (record->line > 0)
        json_object_set_new(result, "line", json_integer(record->line));
}

bool explain_sample(const Explainer *explainer, SampleKey key, uint8_t *const *out, json_t *result,
                    Error *error) {
    const Plan *plan = explainer->plan;
    Budget budget = {.limit = explainer->memory_limit};
    Scratch scratch = {.budget = &budget};
    Watches all = {{begin_watch}, explainer};
    all.objects = object_watch_create(&plan->pipeline->fields, &all.arena);
    Row row = {.fields = &plan->pipeline->fields,
               .inspections = &plan->inspections,
               .source = plan->pipeline->source,
               .sample_key = key,
               .scratch = &scratch,
               .observer = &all.observer};
    memcpy(row.out, out, sizeof row.out);
    Record record;
    bool ok = row_read_and_evaluate(&row, &record, 0, error);
    json_object_update_new(result, json_pack("{sI sI sI}", "id", (json_int_t)key.id, "epoch",
                                             (json_int_t)key.epoch, "repeat", (json_int_t)key.repeat));
    add_origin(&record, result);
    SampleClass class = ok ? command_sample_class(&row) : (SampleClass){0};
    json_object_update_new(result, json_pack("{so? so? so}", "class",
                                             class.is_known ? json_integer(class.number) : NULL, "class_name",
                                             class.name ? explain_text(class.name) : NULL, "fields",
                                             list_fields(&all, &row, ok, error)));
    if (!ok && error->kind != ERROR_IO)
        record_blame(&record, error);
    for (Watch *watch = all.watches; watch; watch = watch->next) {
        json_decref(watch->steps);
        json_decref(watch->draws);
    }
    arena_destroy(&all.arena);
    scratch_destroy(&scratch);
    return ok;
}

void explain_group(const Explainer *explainer, RowGroup *group, int64_t own, json_t *result) {
    const Pipeline *pipeline = explainer->plan->pipeline;
    const BatchTransform *transform = &pipeline->batch_transform;
    uint32_t before[MAX_FIELDS];
    for (int i = 0; i < pipeline->fields.count; i++) {
        int64_t bytes = group->first_rows[i] ? field_row_bytes(&pipeline->fields.at[i]) : 0;
        before[i] = bytes ? crc32_gzip_refl(0, group->first_rows[i] + own * bytes, bytes) : 0;
    }
    Watch watch = {{on_draw}, .draws = json_array()};
    group->observer = &watch.observer;
    transform->op->apply(transform->params, group);
    group->observer = NULL;
    json_t *changed = json_array();
    for (int i = 0; i < pipeline->fields.count; i++) {
        const Field *field = &pipeline->fields.at[i];
        int64_t bytes = group->first_rows[i] ? field_row_bytes(field) : 0;
        if (!bytes || before[i] == crc32_gzip_refl(0, group->first_rows[i] + own * bytes, bytes))
            continue;
        Shape shape = field_row_shape(field);
        Sample mixed = sample_dense(field->sample.dtype, &shape, group->first_rows[i] + own * bytes);
        json_t *step = explain_shape(field->name, mixed.dtype, &shape);
        add_content(explainer, field, &mixed, step);
        json_array_append_new(changed, step);
    }
    json_object_update_new(result, json_pack("{so so}", "draws", watch.draws, "changed", changed));
}
