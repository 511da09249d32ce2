#include "infeed/pipeline/row.h"

#include <string.h>

#include "infeed/pipeline/frame_alignment.h"
#include "transforms/geometry/objects.h"
#include "transforms/sample/clip.h"

// A sample, and the moves that have been made on it.
typedef struct {
    Sample sample;
    Trace trace;
    Observer *observer; // of a finished view, for the step that `map` adds
} Traced;

// What is known of one field in this row. Each part is made when it is first needed, and only once.
typedef struct {
    Sample *stored; // its image, decoded whole for all who share it
    Traced *start;  // its feature, decoded
    Traced *views;  // after its sample transforms; just one if it has no views
} Progress;

typedef struct {
    Row *row;
    Progress fields[MAX_FIELDS];
    int64_t frame_counts[MAX_FIELDS]; // that sample_frames chooses from; see frame_alignment.h
} Evaluation;

// One view of one field on its way through the transforms.
typedef struct {
    SampleContext context;
    Evaluation *evaluation;
    const Field *field;
    int view;
} Run;

static bool load_guide(SampleContext *context, const Sample *sample, Guide *guide, Error *error);

static bool call(Row *row, PythonCall *python, SampleContext *context, Error *error) {
    python->is_unwanted = row->is_unwanted;
    bool ok = python_call(python, context, error);
    row->python_time.cpu_ns += python->time.cpu_ns;
    row->python_time.wait_ns += python->time.wait_ns;
    return ok;
}

static bool call_function(SampleContext *context, const PythonFunction *function, Sample *sample,
                          Error *error) {
    Sample argument = *sample;
    return call(CONTAINER_OF(context, Run, context)->evaluation->row,
                &(PythonCall){function, &argument, sample, 1, 1}, context, error);
}

static bool load_list(SampleContext *context, const char *name, Sample *list, Error *error) {
    const Run *run = CONTAINER_OF(context, Run, context);
    const Feature *feature = run->field->lists;
    while (strcmp(feature->name.text, name) != 0)
        feature++;
    return feature_cache_load(feature, run->evaluation->row->source, run->evaluation->row->record, list,
                              context, error);
}

static Run begin_run(Evaluation *evaluation, const Field *field, int view, Trace *trace) {
    SampleContext context = {.scratch = evaluation->row->scratch,
                             .sample_key = evaluation->row->sample_key,
                             .salt = field->view_count ? mix64(field->salt + view + 1) : field->salt,
                             .is_mask = field->sample.is_mask,
                             .decodes_late = field->decodes_late,
                             .trace = trace,
                             .load_list = load_list,
                             .load_guide = load_guide,
                             .call_function = call_function};
    return (Run){context, evaluation, field, view};
}

static bool end_run(const Run *run, bool ok) {
    decode_work_add(&run->evaluation->row->decoding, &run->context.decoding);
    return ok;
}

static Progress *progress_of(Evaluation *evaluation, const Field *field) {
    return &evaluation->fields[field - evaluation->row->fields->at];
}

static bool check_feature(const Field *field, Sample *sample, SampleContext *context, Error *error) {
    const SampleSpec *feature = &field->feature;
    bool is_list = shape_is_list(&feature->shape), is_fixed = shape_is_fixed(&feature->shape);
    Shape shape = is_list ? feature->shape : sample->shape;
    shape.sizes[0] = sample->shape.sizes[0];
    // An empty list need not say what it is a list of.
    if (sample->dtype != DTYPE_BYTES && feature->dtype != DTYPE_BYTES &&
        (is_list ? sample->shape.rank > 0 && shape.sizes[0] == 0 : shape_elements(&sample->shape, 0) == 0))
        *sample = sample_dense(feature->dtype, &shape, sample->data);
    if (sample->dtype != feature->dtype || (is_list && !shape_equal(&sample->shape, &shape)) ||
        (is_fixed && shape_elements(&sample->shape, 0) != shape_elements(&feature->shape, 0)))
        return FAIL_SAMPLE(error, "feature \"%s\" is %s here, but %s in the first sample",
                           field->source.name.text, shape_describe(sample->dtype, &sample->shape).chars,
                           shape_describe(feature->dtype, &feature->shape).chars);
    if (is_fixed && !shape_equal(&sample->shape, &feature->shape)) {
        const uint8_t *elements = sample_realize(sample, context, error);
        if (!elements)
            return false;
        *sample = sample_dense(feature->dtype, &feature->shape, elements);
    }
    return true;
}

// Any frame of a video may be drawn, so this decodes them all as one clip.
static bool check_video(Run *run, Sample video, Error *error) {
    const Chain *chain = &run->field->chain;
    if (video.dtype != DTYPE_BYTES_LIST || chain->sample_count < 2 || !chain->items[0].op->takes_clip ||
        !chain->items[1].op->takes_bytes)
        return true;
    Trace trace = trace_start(&video);
    Run own = begin_run(run->evaluation, run->field, 0, &trace);
    video.shape.names[0] = AXIS_TIME;
    return chain_run(chain, 1, 2, &video, &own.context, error) &&
           clip_check_frames(&video, &own.context, error);
}

static bool load_feature(Run *run, Sample *sample, Error *error) {
    const Field *field = run->field;
    const Row *row = run->evaluation->row;
    Progress *shared = field->shares_image_of ? progress_of(run->evaluation, field->shares_image_of) : NULL;
    if (shared && shared->stored) {
        *sample = *shared->stored;
        return true;
    }
    if (!feature_cache_load(&field->source, row->source, row->record, sample, &run->context, error) ||
        !check_feature(field, sample, &run->context, error) ||
        (row->decodes_whole_images && !check_video(run, *sample, error)))
        return false;
    if (field->source.is_image && (shared || row->decodes_whole_images) &&
        !sample_decode_whole(sample, field->source.use, &run->context, error)) {
        if (row->decodes_whole_images)
            return false;
        // Each crop is then decoded alone, and may miss the damage, as it would in a field of its own.
        error->kind = ERROR_NONE;
    }
    if (shared && (shared->stored = scratch_alloc(row->scratch, sizeof *sample, error)))
        *shared->stored = *sample;
    return !shared || shared->stored;
}

static bool check_one_size(const Field *field, const Shape *shape, Error *error) {
    return !field->one_size[0] || memcmp(shape->sizes, field->one_size, sizeof field->one_size) == 0 ||
           FAIL_SAMPLE(error,
                       "field \"%s\" is %" PRId64 "x%" PRId64 " pixels here, but %" PRId64 "x%" PRId64
                       " in most samples; add a resize or a crop to take images of any size",
                       field->name, shape->sizes[1], shape->sizes[0], field->one_size[1], field->one_size[0]);
}

static const Traced *evaluate(Evaluation *evaluation, const Field *field, int view, Error *error);

// Gives the field's feature or parent, after the field's decoder.
static bool start(Run *run, Traced *value, Error *error) {
    const Field *field = run->field;
    Progress *progress = progress_of(run->evaluation, field);
    if (progress->start) {
        *value = *progress->start;
        return true;
    }
    if (field->parent) {
        const Traced *parent = evaluate(run->evaluation, field->parent, run->view, error);
        if (!parent)
            return false;
        *value = *parent;
    } else {
        if (!load_feature(run, &value->sample, error))
            return false;
        value->trace = trace_start(&value->sample);
    }
    if (!chain_run(&field->chain, 0, chain_count_decoders(&field->chain), &value->sample, &run->context,
                   error) ||
        !check_one_size(field, &value->sample.shape, error))
        return false;
    // `load_feature` does this only for the decoders that the caches know, and a mask's is not among them.
    if (run->evaluation->row->decodes_whole_images && !field->parent && !field->source.is_image &&
        value->sample.image.codec && !sample_finish_decoding(&value->sample, &run->context, error))
        return false;
    // A function that decodes also draws, so views cannot share it.
    if (field->parent || (field->view_count && field->chain.function_decoders) ||
        !(field->view_count || field->is_guide || field->image))
        return true;
    if ((progress->start = scratch_alloc(run->context.scratch, sizeof *value, error)))
        *progress->start = *value;
    return progress->start != NULL;
}

static bool check_sizes(const Field *image, const Trace *theirs, const Field *mask, const Trace *ours,
                        Error *error) {
    return trace_starts_alike(theirs, ours) ||
           FAIL_SAMPLE(error, "\"%s\" is %s, but %s \"%s\" is %s", image->name,
                       shape_describe(theirs->dtype, &theirs->shape).chars,
                       mask->sample.is_mask ? "its mask" : "its follower", mask->name,
                       shape_describe(ours->dtype, &ours->shape).chars);
}

static bool follow(Run *run, const Trace *leader, Traced *value, Error *error) {
    const Field *field = run->field;
    run->context.leader = leader;
    if (field->object_decoder_end)
        return true;
    bool ok = field->holds_objects
                  ? objects_follow(&value->sample, &run->context, error)
                  : check_sizes(field->leader, leader, field, &value->trace, error) &&
                        trace_replay(leader, (Follower){field->fill, !field->followed.is_mask},
                                     &value->sample, &run->context, error);
    return ok && observe_step(&run->context, (ObservedStep){.name = "follows"}, &value->sample);
}

// The start is shared by views and made for several purposes, so it is told as one step, once it is there.
static bool observe_start(Run *run, Observer *observer, const Sample *sample) {
    const Field *field = run->field;
    run->context.observer = observer;
    if (!observer)
        return true;
    Text name = {0};
    for (int i = 0; i < chain_count_decoders(&field->chain); i++)
        text_list(&name, transform_title(&field->chain.items[i]).chars);
    return observe_step(&run->context,
                        (ObservedStep){name.chars[0]   ? name.chars
                                       : field->parent ? "from_field"
                                                       : "read"},
                        sample);
}

// Those after the decoders, up to number `end`.
static bool run_steps(Run *run, int end, Sample *sample, Error *error) {
    const Field *field = run->field;
    int first = chain_count_decoders(&field->chain), sampling = frame_alignment_step(field);
    if (sampling >= first && sampling < end) {
        const Fields *fields = run->evaluation->row->fields;
        if (!chain_run(&field->chain, first, sampling, sample, &run->context, error))
            return false;
        run->evaluation->frame_counts[field - fields->at] = sample->shape.sizes[0];
        if (!frame_alignment_check_length(fields, field, run->evaluation->frame_counts, error))
            return false;
        first = sampling;
    }
    return chain_run(&field->chain, first, end, sample, &run->context, error);
}

// Runs the field up to its transform number `end`. If it has a leader, that has made these moves.
static bool run_field(Evaluation *evaluation, const Field *field, int view, const Trace *leader, int end,
                      Observer *observer, Traced *value, Error *error) {
    Run run = begin_run(evaluation, field, view, &value->trace);
    if (!start(&run, value, error))
        return end_run(&run, false);
    bool ok = observe_start(&run, observer, &value->sample) &&
              (!leader || follow(&run, leader, value, error)) && run_steps(&run, end, &value->sample, error);
    if (!ok && field->holds_objects && error->kind == ERROR_BAD_SAMPLE)
        error_format_place(error, "field \"%s\"", field->name);
    return end_run(&run, ok);
}

static bool load_guide(SampleContext *context, const Sample *sample, Guide *guide, Error *error) {
    const Run *run = CONTAINER_OF(context, Run, context);
    const Field *field = run->field->guide;
    Traced value = {.sample = *sample};
    // A guide that follows gets the moves so far. Any other has the same steps, up to the running one.
    bool ok = field == run->field ||
              run_field(run->evaluation, field, run->view, field->leader ? context->trace : NULL,
                        field->leader ? field->object_decoder_end
                                      : chain_find(&field->chain, context->random.key ^ context->salt),
                        NULL, &value, error);
    *guide = (Guide){value.sample, value.trace.objects};
    return ok;
}

// Sample transforms are lazy, so each reader would otherwise do the pending work again.
static bool finish_for_readers(Evaluation *evaluation, const Field *field, Traced *value, Error *error) {
    Sample *sample = &value->sample;
    if (!field->is_reused || sample->dtype == DTYPE_BYTES || field->holds_objects ||
        (sample->image.codec && sample->image.may_shrink))
        return true;
    Run run = begin_run(evaluation, field, 0, &value->trace);
    return end_run(&run, sample->resize.method ? sample_realize(sample, &run.context, error) != NULL
                                               : sample_finish_decoding(sample, &run.context, error));
}

// NULL after a failure. A field without views gives the same for any `view`.
static const Traced *evaluate(Evaluation *evaluation, const Field *field, int view, Error *error) {
    Progress *progress = progress_of(evaluation, field);
    int count = (int)max64(field->view_count, 1);
    if (progress->views)
        return &progress->views[view % count];
    RowObserver *observer = evaluation->row->observer;
    Traced *views = scratch_alloc(evaluation->row->scratch, count * (int64_t)sizeof *views, error);
    for (int i = 0; views && i < count; i++) {
        const Traced *leader = field->leader ? evaluate(evaluation, field->leader, i, error) : NULL;
        if (field->leader && !leader)
            return NULL;
        Observer *own = observer ? observer->begin(observer, field, i) : NULL;
        if (!run_field(evaluation, field, i, leader ? &leader->trace : NULL, field->chain.sample_count, own,
                       &views[i], error) ||
            !finish_for_readers(evaluation, field, &views[i], error))
            return NULL;
        views[i].observer = own;
        memcpy(views[i].sample.shape.names, field->unmapped.shape.names, sizeof field->unmapped.shape.names);
    }
    progress->views = views;
    return views ? &views[view % count] : NULL;
}

static bool check_shape(const Field *field, const Sample *sample, Error *error) {
    if (sample->dtype == field->sample.dtype && shape_equal(&sample->shape, &field->sample.shape))
        return true;
    const char *hint = NULL;
    for (int i = 0; i < field->chain.sample_count && !hint; i++)
        hint = field->chain.items[i].op->shape_hint;
    return FAIL_SAMPLE(error, "field \"%s\" comes out as %s, not %s%s%s", field->name,
                       shape_describe(sample->dtype, &sample->shape).chars,
                       shape_describe(field->sample.dtype, &field->sample.shape).chars, hint ? "; " : "",
                       hint ? hint : "");
}

static bool check_mask(Evaluation *evaluation, const Field *mask, Error *error) {
    const Traced *theirs = evaluate(evaluation, mask->image, 0, error);
    if (!theirs)
        return false;
    Traced ours;
    // A clip's decoder comes after sample_frames, so it is no part of the field's start.
    int end = shape_is_clip(&mask->unmapped.shape) ? mask->chain.sample_count : 0;
    return run_field(evaluation, mask, 0, NULL, end, NULL, &ours, error) &&
           check_sizes(mask->image, &theirs->trace, mask, &ours.trace, error);
}

static bool is_inspected(const Row *row, const Field *field) {
    for (int i = 0; i < row->inspections->count; i++)
        if (row->inspections->at[i].field == field)
            return true;
    return false;
}

static bool write_field(Evaluation *evaluation, const Field *field, Error *error) {
    Row *row = evaluation->row;
    uint8_t **out = &row->out[field - row->fields->at];
    int64_t bytes = field_row_bytes(field), count = max64(field->view_count, 1);
    // An inspection reads a little past its input, which only scratch allows.
    uint8_t *elements = *out && !is_inspected(row, field) ? *out : scratch_alloc(row->scratch, bytes, error);
    Run run = begin_run(evaluation, field, 0, NULL);
    bool ok = elements != NULL;
    for (int view = 0; ok && view < count; view++) {
        Sample sample = progress_of(evaluation, field)->views[view].sample;
        ok = check_shape(field, &sample, error) &&
             sample_write(&sample, elements + view * (bytes / count), &run.context, error);
    }
    if (ok && *out != elements)
        *out = *out ? memcpy(*out, elements, bytes) : elements;
    for (int i = 0; ok && i < row->inspections->count; i++)
        ok = row->inspections->at[i].field != field ||
             inspection_run(&row->inspections->at[i], elements, row->scratch, error);
    return end_run(&run, ok);
}

static void begin_evaluation(Evaluation *evaluation, Row *row) {
    evaluation->row = row;
    memset(evaluation->fields, 0, row->fields->count * sizeof(Progress));
    memset(evaluation->frame_counts, 0, row->fields->count * sizeof(int64_t));
}

bool row_try_step(Row *row, const Field *field, StepTrial *trial, Sample *result, Error *error) {
    Evaluation evaluation;
    begin_evaluation(&evaluation, row);
    Traced value;
    Run run = begin_run(&evaluation, field, 0, &value.trace);
    run.context.trial = trial;
    int decoders = chain_count_decoders(&field->chain);
    if (!start(&run, &value, error))
        return false;
    if (field->leader && trial->step >= field->chain.items + decoders) {
        const Traced *leader = evaluate(&evaluation, field->leader, 0, error);
        if (!leader || !follow(&run, &leader->trace, &value, error))
            return false;
    }
    bool ok =
        chain_run(&field->chain, decoders, field->chain.sample_count, &value.sample, &run.context, error);
    *result = value.sample;
    return ok;
}

static bool stack_views(const Field *field, const Traced *views, Sample *stack, SampleContext *context,
                        Error *error) {
    const Sample *first = &views->sample;
    int64_t bytes = size_multiply(shape_elements(&first->shape, 0), dtype_size(first->dtype));
    uint8_t *elements = scratch_alloc(context->scratch, size_multiply(bytes, field->view_count), error);
    for (int i = 0; elements && i < field->view_count; i++) {
        Sample view = views[i].sample;
        if (dtype_is_encoded(view.dtype) || !shape_equal(&view.shape, &first->shape))
            return REFUSE(error,
                          "`map` gets the views of \"%s\" as one array, so they must be arrays of one size",
                          field->name);
        if (!sample_write(&view, elements + i * bytes, context, error))
            return false;
    }
    Shape shape = shape_with_axis(&first->shape, 'V', field->view_count);
    *stack = sample_dense(first->dtype, &shape, elements);
    return elements != NULL;
}

static bool call_map(Evaluation *evaluation, Sample *results, Error *error) {
    Row *row = evaluation->row;
    const Fields *fields = row->fields;
    Sample *arguments = scratch_alloc(row->scratch, fields->count * (int64_t)sizeof *arguments, error);
    PythonCall python = {fields->map->function, arguments, results, fields->count};
    Run run = begin_run(evaluation, fields->at, 0, NULL);
    run.context.random = (Random){row->sample_key, .key = text_hash("map", 0)};
    for (int i = 0; arguments && i < fields->count; i++) {
        const Field *field = &fields->at[i];
        const Traced *views = evaluate(evaluation, field, 0, error);
        if (!views || (field->view_count && !stack_views(field, views, &arguments[i], &run.context, error)))
            return false;
        if (!field->view_count)
            arguments[i] = views->sample;
        python.result_count += field->output;
    }
    return end_run(&run, arguments && call(row, &python, &run.context, error));
}

bool row_try_map(Row *row, Sample *results, Error *error) {
    Evaluation evaluation;
    begin_evaluation(&evaluation, row);
    return call_map(&evaluation, results, error);
}

static void observe_map(const FieldsMap *map, const Traced *view) {
    Text name = {0};
    text_append(&name, "map %s", map->function->name);
    view->observer->step(view->observer, (ObservedStep){name.chars}, &view->sample, &view->trace);
}

static bool apply_map(Evaluation *evaluation, Error *error) {
    const Fields *fields = evaluation->row->fields;
    Sample *result = scratch_alloc(evaluation->row->scratch, fields->count * (int64_t)sizeof *result, error);
    if (!result || !call_map(evaluation, result, error))
        return false;
    for (EACH_FIELD(field, fields)) {
        if (!field->output)
            continue;
        Shape wanted = field_row_shape(field);
        shape_keep_names(&result->shape, &wanted);
        if (result->dtype != field->sample.dtype || !shape_equal(&result->shape, &wanted))
            return REFUSE(error, "%s returned %s for \"%s\" here, but %s for the first samples",
                          fields->map->function->name, shape_describe(result->dtype, &result->shape).chars,
                          field->name, shape_describe(field->sample.dtype, &wanted).chars);
        int64_t count = max64(field->view_count, 1);
        for (int i = 0; i < count; i++) {
            Traced *view = &progress_of(evaluation, field)->views[i];
            view->sample = sample_dense(result->dtype, &field->sample.shape,
                                        result->data + i * (field_row_bytes(field) / count));
            if (view->observer)
                observe_map(fields->map, view);
        }
        result++;
    }
    return true;
}

bool row_evaluate(Row *row, Error *error) {
    Evaluation evaluation;
    begin_evaluation(&evaluation, row);
    for (EACH_FIELD(field, row->fields))
        if ((field->image && !field->leader && !check_mask(&evaluation, field, error)) ||
            (field->output && !evaluate(&evaluation, field, 0, error)))
            return false;
    if (row->fields->map && !apply_map(&evaluation, error))
        return false;
    for (EACH_FIELD(field, row->fields))
        if (field->output && !write_field(&evaluation, field, error))
            return false;
    return true;
}

bool row_read_and_evaluate(Row *row, Record *record, int64_t needed_bytes, Error *error) {
    const Row given = *row;
    // Each round is given what the last one lacked, so it gets further.
    while (needed_bytes == 0 || scratch_wait(row->scratch, needed_bytes, error)) {
        memcpy(row->out, given.out, sizeof row->out);
        row->record = record;
        error->kind = ERROR_NONE;
        if (source_read(row->source, row->sample_key.id, record, row->scratch, error) &&
            row_evaluate(row, error))
            return true;
        if (!row_ran_short(row->scratch, error))
            return false;
        needed_bytes = max64(scratch_needed(row->scratch), needed_bytes + 1);
    }
    // What the record pointed to is gone.
    memcpy(row->out, given.out, sizeof row->out);
    source_locate(row->source, row->sample_key.id, record);
    return false;
}

bool row_check(Row *row, Error *error) {
    Record record;
    bool ok = row_read_and_evaluate(row, &record, 0, error);
    row->record = NULL;
    return ok || (error->kind != ERROR_IO && record_blame(&record, error));
}
