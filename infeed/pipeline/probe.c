#include "infeed/pipeline/probe.h"

#include <string.h>

#include "base/log.h"

enum {
    MAX_PROBES = 100, // how many samples may be bad before the features' types are found
    SIZE_PROBES = 15,
    TYPE_PROBES = 30,
    LIST_PROBES = 300, // among which a list must turn up
};

static bool read_feature(const Probe *probe, const Field *field, Sample *sample, Error *error) {
    return feature_read(&field->source.name, probe->source, &probe->record, sample, probe->scratch, error);
}

static bool decode(const Probe *probe, const Field *field, Sample *sample, Error *error) {
    const Transform *decoder = field->chain.items;
    return decoder->op->apply(decoder->params, sample, &(SampleContext){.scratch = probe->scratch}, error);
}

static bool needs_trial(const Field *field, const Sample *sample) {
    return sample->dtype == DTYPE_BYTES && chain_count_decoders(&field->chain) &&
           !field->chain.items[0].op->infer;
}

// A bad sample or an empty list does not.
static bool shows_type(const Probe *probe, const Field *field) {
    Sample sample;
    Error ignored;
    return read_feature(probe, field, &sample, &ignored) &&
           (needs_trial(field, &sample)
                ? decode(probe, field, &sample, &ignored) &&
                      !(shape_is_list(&sample.shape) && sample.shape.sizes[0] == 0)
                : sample.dtype == DTYPE_BYTES || shape_elements(&sample.shape, 0) > 0);
}

static bool shows_every_type(const Probe *probe, const Fields *fields) {
    for (EACH_FIELD(field, fields))
        if (!field->is_broken && !field->parent && !shows_type(probe, field))
            return false;
    return true;
}

bool probe_read(Probe *probe, const Fields *fields, Error *error) {
    const Source *source = probe->source;
    uint64_t readable = UINT64_MAX;
    for (uint64_t id = 0; id < source->sample_count && id < MAX_PROBES; id++) {
        if (source_read(source, id, &probe->record, probe->scratch, error)) {
            if (shows_every_type(probe, fields))
                return true;
            readable = readable < id ? readable : id;
        } else if (error->kind != ERROR_BAD_SAMPLE) {
            return false;
        }
        scratch_reset(probe->scratch);
    }
    return source_read(source, readable == UINT64_MAX ? 0 : readable, &probe->record, probe->scratch,
                       error) ||
           record_blame(&probe->record, error);
}

static bool take_shape(const Field *field, const Sample *sample, SampleSpec *spec, Error *error) {
    spec->shape = shape_of_sample(field->shape.count, field->shape.at);
    if (sample->dtype == DTYPE_BYTES)
        return REFUSE(error, "shape is for numbers, and \"%s\" holds bytes; give the shape to decode_raw",
                      field->source.name.text);
    return shape_elements(&spec->shape, 0) == shape_elements(&sample->shape, 0) ||
           REFUSE(error, "\"%s\" is %s, which cannot have that shape", field->source.name.text,
                  shape_describe(sample->dtype, &sample->shape).chars);
}

// A sample may lack a list, so a misspelt name would look like a dataset without objects. Gives the type and
// shape, but not the elements, of the first that has entries, or else of one that is at least there.
static bool find_list(const Probe *probe, FeatureName name, Sample *found, Error *error) {
    const Source *source = probe->source;
    uint64_t total = source->sample_count, tries = total < LIST_PROBES ? total : LIST_PROBES;
    Scratch scratch = {.budget = probe->scratch->budget};
    FeatureName required = name;
    required.is_list = false;
    bool is_there = false, has_entries = false;
    for (uint64_t i = 0; i <= tries && !has_entries; i++, scratch_reset(&scratch)) {
        Record record = probe->record;
        Sample sample;
        Error problem;
        if ((i == 0 || source_read(source, total / tries * (i - 1), &record, &scratch, &problem)) &&
            feature_read(&name, source, &record, &sample, &scratch, &problem) &&
            ((has_entries = shape_elements(&sample.shape, 0) > 0) ||
             feature_read(&required, source, &record, &(Sample){0}, &scratch, &problem))) {
            *found = sample;
            is_there = true;
        } else if (i == 0 || problem.kind != ERROR_BAD_SAMPLE) {
            *error = problem;
            record_blame(&record, error);
            if (problem.kind != ERROR_BAD_SAMPLE)
                break;
        }
    }
    scratch_destroy(&scratch);
    return is_there;
}

bool probe_check_lists(const Probe *probe, const Field *field, Error *error) {
    for (size_t i = 0; i < field->list_count; i++) {
        Sample list;
        if (find_list(probe, field->lists[i].name, &list, error))
            continue;
        if (!probe->source->has_lists || error->kind != ERROR_BAD_SAMPLE)
            return false;
        log_warning("field \"%s\": no sample that was tried has \"%s\", so it may have no effect: %s",
                    field->name, field->lists[i].name.text, error->message);
    }
    return true;
}

// Makes an int64 a float32 if one of the first samples needs that.
static bool widen_type(const Probe *probe, const Field *field, DType *dtype, Error *error) {
    Scratch scratch = {.budget = probe->scratch->budget};
    Probe other = {.source = probe->source, .scratch = &scratch};
    bool ok = true;
    for (uint64_t id = 0; ok && *dtype == DTYPE_INT64 && id < probe->source->sample_count && id < TYPE_PROBES;
         id++, scratch_reset(&scratch)) {
        Sample sample;
        if (!source_read(other.source, id, &other.record, &scratch, error) ||
            !read_feature(&other, field, &sample, error))
            ok = error->kind == ERROR_BAD_SAMPLE;
        else if (sample.dtype == DTYPE_BYTES && decode(&other, field, &sample, error) &&
                 sample.dtype == DTYPE_FLOAT32)
            *dtype = DTYPE_FLOAT32;
    }
    scratch_destroy(&scratch);
    return ok;
}

bool probe_learn_feature(const Probe *probe, Field *field, Error *error) {
    Sample sample;
    if (field->source.name.is_list
            ? !find_list(probe, field->source.name, &sample, error)
            : !read_feature(probe, field, &sample, error) && !record_blame(&probe->record, error))
        return false;
    // An empty list need not say what it is a list of.
    if (field->source.name.lists_bytes && shape_elements(&sample.shape, 0) == 0 &&
        field->chain.sample_count && transform_takes_list(field->chain.items) && probe->source->has_lists)
        sample = sample_from_list(NULL, 0);
    if (needs_trial(field, &sample)) {
        Sample decoded = sample;
        if (!decode(probe, field, &decoded, error))
            return record_blame(&probe->record, error);
        if (field->chain.items[0].op->guesses_type && !widen_type(probe, field, &decoded.dtype, error))
            return false;
        // A list that is sent as it is must have the first one's length.
        if (shape_is_list(&decoded.shape) &&
            (field->chain.sample_count > 1 || field->holds_objects || !field->output))
            decoded.shape.sizes[0] = SIZE_VARIES;
        field->chain.items[0].learned = (SampleSpec){.dtype = decoded.dtype, .shape = decoded.shape};
        field->chain.items[0].is_learned = true;
    }
    SampleSpec *spec = &field->feature;
    *spec = (SampleSpec){.dtype = sample.dtype, .shape = sample.shape};
    if (field->shape.count > 0)
        return take_shape(field, &sample, spec, error);
    bool is_list = probe->source->has_lists;
    if (sample.dtype == DTYPE_BYTES || shape_is_list(&sample.shape) ||
        (is_list && (field->chain.sample_count > 0 || !field->output)))
        spec->shape.sizes[0] = SIZE_VARIES;
    else if (is_list && sample.shape.sizes[0] == 1)
        spec->shape = shape_of_sample(sample.shape.rank - 1, sample.shape.sizes + 1);
    return true;
}

// The size that more than half of the readable ones have, so that one odd image does not decide.
bool probe_learn_size(Probe *probe, Field *field, Error *error) {
    int64_t sizes[SIZE_PROBES][2];
    uint64_t total = probe->source->sample_count, tries = total < SIZE_PROBES ? total : SIZE_PROBES;
    int count = 0;
    for (uint64_t i = 0; i < tries; i++) {
        Sample sample;
        scratch_reset(probe->scratch);
        if (source_read(probe->source, total / tries * i, &probe->record, probe->scratch, error) &&
            read_feature(probe, field, &sample, error) &&
            (sample.dtype == DTYPE_BYTES || FAIL_SAMPLE(error, "not an image")) &&
            decode(probe, field, &sample, error))
            memcpy(sizes[count++], sample.shape.sizes, sizeof sizes[0]);
        else if (error->kind != ERROR_BAD_SAMPLE)
            return false;
    }
    for (int i = 0; i < count; i++) {
        int same = 0;
        for (int j = 0; j < count; j++)
            same += memcmp(sizes[i], sizes[j], sizeof sizes[0]) == 0;
        if (2 * same > count)
            memcpy(field->one_size, sizes[i], sizeof field->one_size);
    }
    return true;
}
