#include "infeed/pipeline/evaluation.h"

#include <string.h>

#include "infeed/pipeline/frame_alignment.h"
#include "transforms/geometry/objects.h"
#include "transforms/sample/clip.h"

static bool load_guide(SampleContext *context, const Sample *sample, Guide *guide, Error *error);

bool row_call_python(Row *row, PythonCall *python, SampleContext *context, Error *error) {
    python->is_unwanted = row->is_unwanted;
    bool ok = python_call(python, context, error);
    row->python_time.cpu_ns += python->time.cpu_ns;
    row->python_time.wait_ns += python->time.wait_ns;
    return ok;
}

static bool call_function(SampleContext *context, const PythonFunction *function, Sample *sample,
                          Error *error) {
    Sample argument = *sample;
    return row_call_python(CONTAINER_OF(context, Run, context)->evaluation->row,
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

Run run_begin(Evaluation *evaluation, const Field *field, int view, Trace *trace) {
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
    Run own = run_begin(run->evaluation, run->field, 0, &trace);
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

// Gives the field's feature or parent, after the field's decoder.
static bool start(Run *run, Traced *value, Error *error) {
    const Field *field = run->field;
    Progress *progress = progress_of(run->evaluation, field);
    if (progress->start) {
        *value = *progress->start;
        return true;
    }
    if (field->parent) {
        const Traced *parent = evaluate_field(run->evaluation, field->parent, run->view, error);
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
    Run run = run_begin(evaluation, field, view, &value->trace);
    if (!start(&run, value, error))
        return run_end(&run, false);
    bool ok = observe_start(&run, observer, &value->sample) &&
              (!leader || follow(&run, leader, value, error)) && run_steps(&run, end, &value->sample, error);
    if (!ok && field->holds_objects && error->kind == ERROR_BAD_SAMPLE)
        error_format_place(error, "field \"%s\"", field->name);
    return run_end(&run, ok);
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
    Run run = run_begin(evaluation, field, 0, &value->trace);
    return run_end(&run, sample->resize.method ? sample_realize(sample, &run.context, error) != NULL
                                               : sample_finish_decoding(sample, &run.context, error));
}

const Traced *evaluate_field(Evaluation *evaluation, const Field *field, int view, Error *error) {
    Progress *progress = progress_of(evaluation, field);
    int count = (int)max64(field->view_count, 1);
    if (progress->views)
        return &progress->views[view % count];
    RowObserver *observer = evaluation->row->observer;
    Traced *views = scratch_alloc(evaluation->row->scratch, count * (int64_t)sizeof *views, error);
    for (int i = 0; views && i < count; i++) {
        const Traced *leader = field->leader ? evaluate_field(evaluation, field->leader, i, error) : NULL;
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

bool evaluation_check_mask(Evaluation *evaluation, const Field *mask, Error *error) {
    const Traced *theirs = evaluate_field(evaluation, mask->image, 0, error);
    if (!theirs)
        return false;
    Traced ours;
    // A clip's decoder comes after sample_frames, so it is no part of the field's start.
    int end = shape_is_clip(&mask->unmapped.shape) ? mask->chain.sample_count : 0;
    return run_field(evaluation, mask, 0, NULL, end, NULL, &ours, error) &&
           check_sizes(mask->image, &theirs->trace, mask, &ours.trace, error);
}

void evaluation_begin(Evaluation *evaluation, Row *row) {
    evaluation->row = row;
    memset(evaluation->fields, 0, row->fields->count * sizeof(Progress));
    memset(evaluation->frame_counts, 0, row->fields->count * sizeof(int64_t));
}

bool evaluation_try_step(Evaluation *evaluation, const Field *field, StepTrial *trial, Sample *result,
                         Error *error) {
    Traced value;
    Run run = run_begin(evaluation, field, 0, &value.trace);
    run.context.trial = trial;
    int decoders = chain_count_decoders(&field->chain);
    if (!start(&run, &value, error))
        return false;
    if (field->leader && trial->step >= field->chain.items + decoders) {
        const Traced *leader = evaluate_field(evaluation, field->leader, 0, error);
        if (!leader || !follow(&run, &leader->trace, &value, error))
            return false;
    }
    bool ok =
        chain_run(&field->chain, decoders, field->chain.sample_count, &value.sample, &run.context, error);
    *result = value.sample;
    return ok;
}
