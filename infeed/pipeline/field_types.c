#include "infeed/pipeline/field_types.h"

#include <string.h>

#include "infeed/dataset/mixture.h"
#include "infeed/pipeline/classes.h"
#include "infeed/pipeline/mixture_fields.h"
#include "infeed/pipeline/object_fields.h"
#include "infeed/pipeline/trial_run.h"

// Whether the field, or one that it takes its geometry from, has a transform for which `holds` is true.
static bool has_step(const Field *field, bool (*holds)(const Op *op)) {
    for (; field; field = field_before(field))
        for (int i = 0; i < field->chain.sample_count; i++)
            if (holds(field->chain.items[i].op))
                return true;
    return false;
}

static bool may_uncover(const Op *op) {
    return op->may_uncover;
}

static bool is_geometric(const Op *op) {
    return op->is_geometric;
}

static bool is_photo(const Field *field) {
    return chain_count_decoders(&field->chain) ? field->chain.items[0].op->opens_image
                                               : field->parent && is_photo(field->parent);
}

static bool infer_following(Field *field, SampleSpec *spec, Error *error) {
    const Field *leader = field->leader;
    const Shape *target = &leader->sample.shape;
    int rank = shape_spatial_rank(target);
    if (shape_is_clip(target) || shape_is_clip(&spec->shape))
        return REFUSE(error,
                      "`follows` takes no clip; give it the same sample_frames, crops and flips as \"%s\", "
                      "which then draw the same numbers",
                      leader->name);
    if (field->holds_objects)
        return object_fields_infer(field, spec, error);
    if (spec->dtype == DTYPE_BYTES_LIST ||
        (spec->dtype != DTYPE_BYTES && shape_spatial_rank(&spec->shape) == 1 && rank == 2))
        return REFUSE(error,
                      "a list follows the image \"%s\" only through decode_boxes, decode_points or "
                      "decode_instances; one such as the classes follows the boxes",
                      leader->name);
    if (spec->dtype == DTYPE_BYTES)
        return REFUSE(error, "to follow \"%s\", it must start with a decoder such as decode_mask",
                      leader->name);
    if (rank < 2 || rank != shape_spatial_rank(&spec->shape) ||
        memcmp(target->names, spec->shape.names, rank) != 0)
        return REFUSE(error,
                      "it is %s and \"%s\" is %s; only an image or a volume can be followed, by an array "
                      "with the same axes before its channels",
                      shape_describe(spec->dtype, &spec->shape).chars, leader->name,
                      shape_describe(leader->sample.dtype, target).chars);
    if (field->parent && has_step(field->parent, is_geometric))
        return REFUSE(error, "it cannot follow \"%s\", since the pixels of \"%s\" have already been moved",
                      leader->name, field->parent->name);
    if (has_step(leader, may_uncover) && !dtype_holds(spec->dtype, field->fill))
        return REFUSE(error, "fill %g does not fit %s, which is its type where it is padded like \"%s\"",
                      field->fill, dtype_name(spec->dtype), leader->name);
    memcpy(spec->shape.sizes, target->sizes, rank * sizeof(int64_t));
    spec->traits |= leader->sample.traits;
    // Of anything but a photo, only the nearest element is safe to take.
    spec->is_mask |= !is_photo(field);
    return true;
}

// Leaves in `place` where a failure belongs.
static bool infer_steps(Field *field, int first, int end, ConfigLocation *place, Error *error) {
    for (const Transform *step = field->chain.items + first; step < field->chain.items + end;
         step += step->span) {
        *place = step->place;
        const char *names = field->sample.shape.names;
        if (field->layout && !step->op->takes_bytes && !step->op->function_name &&
            strncmp(field->layout, names, MAX_RANK) != 0)
            return REFUSE(error, "%s would take the axes as %s, not as the field's layout, %s",
                          step->op->name, names, field->layout);
        if (!chain_infer(step, &field->sample, error))
            return false;
    }
    return true;
}

// Only its result shows whether a function decodes the bytes that it gets, or leaves that to the next step.
static bool count_function_decoders(Field *field, ConfigLocation *place, Error *error) {
    Chain *chain = &field->chain;
    SampleSpec spec = field->feature;
    for (int i = 0; i < chain->sample_count && spec.dtype == DTYPE_BYTES &&
                    (chain->items[i].op->function_name || (i > 0 && chain->items[i].op->takes_bytes));
         i++) {
        chain->function_decoders = i + 1;
        *place = chain->items[i].place;
        if (!chain_infer(&chain->items[i], &spec, error))
            return false;
    }
    return true;
}

static bool infer_sample(Field *field, bool has_map, ConfigLocation *place, Error *error) {
    SampleSpec *spec = &field->sample;
    *spec = field->feature = field->parent ? field->parent->sample : field->feature;
    spec->is_mask |=
        (field->is_guide && !field->holds_objects) || (field->mask_of && strcmp(field->mask_of, "none") != 0);
    if (!count_function_decoders(field, place, error))
        return false;
    int decoders = chain_count_decoders(&field->chain);
    if (field->parent && decoders && field->chain.items[0].op->takes_bytes &&
        !field->chain.items[0].op->infer)
        return REFUSE(error, "%s learns its type from a feature, so it cannot follow `from_field`",
                      field->chain.items[0].op->name);
    if (!infer_steps(field, 0, decoders, place, error))
        return false;
    if (field->one_size[0])
        memcpy(spec->shape.sizes, field->one_size, sizeof field->one_size);
    field->decoded = *spec;
    if (field->leader && !infer_following(field, spec, error))
        return false;
    field->followed = *spec;
    if (!infer_steps(field, decoders, field->chain.sample_count, place, error))
        return false;
    if (field->layout && spec->dtype != DTYPE_BYTES && !has_map &&
        !shape_name_axes(&spec->shape, field->layout, error))
        return false;
    field->unmapped = *spec;
    return true;
}

static bool check_stackable(const Field *field, int64_t memory_limit, Error *error) {
    const SampleSpec *spec = &field->sample;
    Text shape = shape_describe(spec->dtype, &spec->shape);
    if (spec->dtype == DTYPE_BYTES)
        return REFUSE(error,
                      "\"%s\" holds bytes; decode them, with `transforms: [decode_image, {resize: 224}]` for "
                      "example, read text with class_index or parse_int, or pass them on with pad_to",
                      field_root(field)->source.name.text);
    if (spec->dtype == DTYPE_BYTES_LIST && shape_is_clip(&spec->shape))
        return REFUSE(error, "its frames are still bytes; put decode_image after sample_frames");
    if (shape_is_list(&spec->shape) && spec->shape.sizes[0] == SIZE_VARIES)
        return REFUSE(
            error, "it is %s, whose length differs between samples, but a batch needs one size; end with %s",
            shape.chars, spec->dtype == DTYPE_BYTES_LIST ? "`pad_to: [count, length]`" : "pad_to");
    const Transform *last = field->chain.items + max64(field->chain.sample_count - 1, 0);
    if (!shape_is_fixed(&spec->shape) && last->op && last->op->function_name &&
        !shape_is_fixed(&last->usual_shape))
        return REFUSE(error, "%s returns %s, but a batch needs one size; put a resize or a crop after it",
                      last->op->function_name(last->params), shape.chars);
    if (!shape_is_fixed(&spec->shape))
        return REFUSE(error,
                      "its samples are %s, but a batch needs one size; end %s%s%swith a resize or a crop",
                      shape.chars, field->leader ? "\"" : "", field->leader ? field->leader->name : "",
                      field->leader ? "\" " : "");
    if (shape_elements(&spec->shape, 0) == 0)
        return REFUSE(error, "its first sample is empty: %s", shape.chars);
    if (field->view_count && spec->shape.rank + 2 > MAX_RANK)
        return REFUSE(error, "a sample with views may have at most %d axes", MAX_RANK - 2);
    return field_row_bytes(field) <= memory_limit ||
           REFUSE(error, "one sample, %s, takes %s, and memory_limit is %s", shape.chars,
                  text_size(field_row_bytes(field)).chars, text_size(memory_limit).chars);
}

static bool check_block(Field *field, int64_t rows, int64_t memory_limit, ConfigLocation *place,
                        Error *error) {
    if (!check_stackable(field, memory_limit, error))
        return false;
    View view;
    bool ok = field_view(field, 0, rows, memory_limit, &view, error);
    for (int i = field->chain.sample_count; ok && i < field->chain.count; i++) {
        Transform *transform = &field->chain.items[i];
        *place = transform->place;
        transform->mirrors = transform->op->mirrors && transform->op->mirrors(transform->params, &view);
        ok = chain_plan(transform, &view, error);
    }
    view_destroy(&view);
    if (!ok)
        return false;
    *place = field->place;
    if (view.dtype == DTYPE_FLOAT64)
        return REFUSE(error, "a batch cannot hold float64; add `cast: float32`");
    return dtype_holds(view.dtype, field->fill) ||
           REFUSE(error, "fill %g does not fit %s", field->fill, dtype_name(view.dtype));
}

// One pass of the shape rules over all fields.
typedef struct {
    const Fields *fields;
    Problems *problems; // NULL on a first look
    Probe *probe;       // if there is one, the steps that need a trial get it
    bool is_done[MAX_FIELDS], is_known[MAX_FIELDS];
} Inference;

static void report(Field *field, ConfigLocation place, const Error *error, Problems *problems) {
    field->is_broken = true;
    problems->may_pass |= error_may_pass(error);
    problems_add(problems, place, "field \"%s\": %s", field->name, error->message);
}

// Returns whether the field's samples are known.
static bool infer(Inference *inference, Field *field) {
    ptrdiff_t number = field - inference->fields->at;
    if (inference->is_done[number])
        return inference->is_known[number];
    inference->is_done[number] = true;
    if (field->is_broken || (field->parent && !infer(inference, field->parent)) ||
        (field->leader && !infer(inference, field->leader)))
        return false;
    ConfigLocation place = field->place;
    Error error;
    bool ok;
    do
        ok = infer_sample(field, inference->fields->map != NULL, &place, &error);
    while (!ok && !error.kind && inference->probe &&
           trial_run_step(inference->probe, inference->fields, field, &error));
    if (!ok && error.kind && inference->problems)
        report(field, place, &error, inference->problems);
    return inference->is_known[number] = ok;
}

// Says that the results of the last function before the field's end have the sizes of its first few. False if
// there is no such function left.
static bool fix_sizes_of_function(Field *field) {
    for (; field; field = field_before(field)) {
        for (int i = field->chain.sample_count - 1; i >= 0; i--) {
            Transform *step = &field->chain.items[i];
            if (step->is_learned && step->op->function_name &&
                !shape_equal(&step->learned.shape, &step->usual_shape)) {
                step->learned.shape = step->usual_shape;
                return true;
            }
        }
    }
    return false;
}

static bool needs_trials(const Fields *fields) {
    for (EACH_FIELD(field, fields))
        for (int i = 0; !field->is_broken && i < field->chain.sample_count; i++)
            if (transform_needs_trial(&field->chain.items[i]))
                return true;
    return false;
}

static void learn_steps(const Fields *fields, Probe *probe, Problems *problems) {
    Inference trials = {fields, problems, probe};
    for (EACH_FIELD(field, fields))
        infer(&trials, field);
    for (EACH_FIELD(field, fields))
        while (field->output && !fields->map && infer(&(Inference){fields}, field) &&
               !shape_is_fixed(&field->sample.shape) && fix_sizes_of_function(field))
            continue;
}

// The field whose decoder leaves the size of this one open, or NULL.
static Field *find_unsized_image(Field *field) {
    if (!field->output || field->holds_objects || shape_is_fixed(&field->sample.shape))
        return NULL;
    field = field_origin(field);
    const Shape *decoded = &field->decoded.shape;
    return !field->chain.function_decoders && decoded->rank == 3 && decoded->sizes[0] == SIZE_VARIES &&
                   decoded->sizes[1] == SIZE_VARIES
               ? field
               : NULL;
}

// Images need no resize if they all have one size, as in MNIST.
static bool learn_sizes(const Fields *fields, Probe *probe, Error *error) {
    Inference first_look = {.fields = fields};
    for (EACH_FIELD(field, fields)) {
        Field *image = infer(&first_look, field) ? find_unsized_image(field) : NULL;
        if (image && !image->one_size[0] && !probe_learn_size(probe, image, error))
            return false;
    }
    return true;
}

// A field reads the feature of its own name by default, so its writer may not know of the keys that change
// that.
static const char *advise_on_name(const Field *field, const Probe *probe) {
    Error problem;
    if (strcmp(field->name, field->source.name.text) != 0 ||
        source_try_feature(probe->source, &probe->record, field->name, &(Sample){0}, probe->scratch,
                           &problem) ||
        problem.kind)
        return "";
    return probe->record.is_mixed ? "; choose one with the field's `from`, or the source's `rename`"
           : probe->record.line > 0
               ? "; choose one with the field's `from`, or add a file with the source's `files`"
               : "; choose one with the field's `from`";
}

static void learn_features(Fields *fields, const Probe *probe, Problems *problems) {
    for (EACH_FIELD(field, fields)) {
        Error error;
        if (field->is_broken || field->parent)
            continue;
        field->feature = (SampleSpec){.dtype = DTYPE_BYTES};
        if (!probe) // only a decoder's shape rule can stand in for the data
            field->is_broken = !chain_count_decoders(&field->chain) || !field->chain.items[0].op->infer;
        else if (!probe_learn_feature(probe, field, &error))
            field_refuse(field, "from", problems, "%s%s", error.message, advise_on_name(field, probe));
    }
    for (EACH_FIELD(field, fields)) {
        Error error;
        if (probe && !field->is_broken && !probe_check_lists(probe, field, &error))
            field_refuse(field, "transforms", problems, "%s", error.message);
    }
}

// Returns whether the fields are known as it leaves them.
static bool learn_map(Inference *inference, Fields *fields, Probe *probe) {
    bool is_ready = probe && fields->map->function;
    for (EACH_FIELD(field, fields))
        is_ready &= infer(inference, field);
    Error error;
    if (!is_ready || trial_run_map(probe, fields, &error))
        return is_ready;
    inference->problems->may_pass |= error_may_pass(&error);
    return problems_add(inference->problems, fields->map->place, "map: %s", error.message);
}

static void check_blocks(const Inference *inference, int64_t rows, int64_t memory_limit) {
    for (EACH_FIELD(field, inference->fields)) {
        ConfigLocation place = field->place;
        for (int i = 0; i < field->chain.sample_count; i += field->chain.items[i].span)
            place = field->chain.items[i].place;
        Error error;
        if (inference->is_known[field - inference->fields->at] && field->output &&
            !check_block(field, rows, memory_limit, &place, &error))
            problems_add(inference->problems, place, "field \"%s\": %s", field->name, error.message);
    }
}

bool field_types_learn(Fields *fields, const Source *source, int64_t rows, int64_t memory_limit,
                       Problems *problems, Error *error) {
    Budget budget = {.limit = memory_limit};
    Scratch scratch = {.budget = &budget};
    Probe probe = {.source = source ? mixture_source(source, 0) : NULL, .scratch = &scratch};
    bool has_data = source && probe_read(&probe, fields, error);
    learn_features(fields, has_data ? &probe : NULL, problems);
    has_data = has_data && mixture_fields_compare(fields, source, &budget, problems, error);
    if (has_data)
        classes_collect(fields, source, memory_limit, problems);
    if (has_data && needs_trials(fields))
        learn_steps(fields, &probe, problems);
    // A map takes images of any size.
    has_data = has_data && (fields->map || learn_sizes(fields, &probe, error));
    Inference first_look = {.fields = fields}, inference = {fields, problems};
    for (EACH_FIELD(field, fields)) {
        // Without data, there is no telling whether the images have one size.
        bool is_open = !has_data && infer(&first_look, field) && find_unsized_image(field);
        if (!is_open)
            infer(&inference, field);
    }
    if (!fields->map || learn_map(&inference, fields, has_data ? &probe : NULL))
        check_blocks(&inference, rows, memory_limit);
    scratch_destroy(&scratch);
    return has_data || !source;
}
