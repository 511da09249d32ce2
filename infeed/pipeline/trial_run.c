#include "infeed/pipeline/trial_run.h"

#include "infeed/pipeline/row.h"
#include "infeed/python/python.h"

enum { GOOD_SAMPLES = 4, MAX_TRIES = 100 };

// Gives the types of the first good sample's results, and the sizes that all the samples tried agree on.
static bool run(Probe *probe, const Fields *fields, const Field *field, StepTrial *trial, SampleSpec *specs,
                int count, Error *error) {
    int good = 0;
    for (uint64_t id = 0; id < probe->source->sample_count && id < MAX_TRIES && good < GOOD_SAMPLES; id++) {
        Sample results[MAX_FIELDS];
        Row row = {fields, NULL, probe->source, &probe->record, {.id = id}, probe->scratch};
        scratch_reset(probe->scratch);
        bool ok =
            source_read(probe->source, id, &probe->record, probe->scratch, error) &&
            (field ? row_try_step(&row, field, trial, results, error) : row_try_map(&row, results, error));
        for (int i = 0; ok && i < count; i++) {
            SampleSpec spec = {results[i].dtype, results[i].shape};
            if (good == 0)
                specs[i] = spec;
            // Another type is refused when that sample's turn comes.
            sample_spec_cover(&specs[i], &spec);
        }
        good += ok;
        if (!ok && !record_blame(&probe->record, error) && error->kind != ERROR_BAD_SAMPLE)
            return false;
    }
    return good > 0 || FAIL_AT(error, "no sample among the first shows what the step gives; the last");
}

bool trial_run_step(Probe *probe, const Fields *fields, Field *field, Error *error) {
    Transform *step = field->chain.items;
    while (!transform_needs_trial(step))
        step++;
    StepTrial trial = {step};
    if (field->guide && field->guide != field && chain_count_decoders(&field->guide->chain) == 0 &&
        field_root(field->guide)->feature.dtype == DTYPE_BYTES && !field->guide->parent)
        return REFUSE(error, "the field \"%s\" must start with a decoder such as decode_mask",
                      field->guide->name);
    if (!run(probe, fields, field, &trial, &step->learned, 1, error))
        return false;
    step->is_learned = true;
    step->has_resized = trial.has_resized;
    step->usual_shape = step->learned.shape;
    // A few samples of one size prove nothing, so sizes stay open unless a batch needs them. A clip's length
    // stays, since no step for frames could settle it.
    Shape *shape = &step->learned.shape;
    for (int axis = shape_is_clip(shape);
         (step->op->function_name || shape_is_list(shape)) && axis < shape_spatial_rank(shape); axis++)
        shape->sizes[axis] = SIZE_VARIES;
    return true;
}

bool trial_run_map(Probe *probe, Fields *fields, Error *error) {
    SampleSpec specs[MAX_FIELDS] = {0}, *spec = specs;
    int count = 0;
    for (EACH_FIELD(field, fields))
        count += field->output;
    if (!run(probe, fields, NULL, NULL, specs, count, error))
        return false;
    const char *name = fields->map->function->name;
    for (EACH_FIELD(field, fields)) {
        if (!field->output)
            continue;
        Text given = shape_describe(spec->dtype, &spec->shape);
        int views = field->view_count > 0;
        if (spec->dtype == DTYPE_BYTES || !shape_is_fixed(&spec->shape))
            return REFUSE(error, "%s returns %s for \"%s\", but a batch needs arrays of one size", name,
                          spec->dtype == DTYPE_BYTES ? "bytes" : given.chars, field->name);
        if (views && (spec->shape.rank == 0 || spec->shape.sizes[0] != field->view_count))
            return REFUSE(error, "%s returns %s for \"%s\", whose first axis must hold its %d views", name,
                          given.chars, field->name, field->view_count);
        Shape shape = shape_of_sample(spec->shape.rank - views, spec->shape.sizes + views);
        if (field->sample.dtype != DTYPE_BYTES)
            shape_keep_names(&shape, &field->sample.shape);
        field->sample = (SampleSpec){spec->dtype, shape, field->sample.is_mask};
        if (field->layout && !shape_name_axes(&field->sample.shape, field->layout, error))
            return FAIL_AT(error, "field \"%s\"", field->name);
        spec++;
    }
    return true;
}
