#include "infeed/inspect/survey.h"

#include <math.h>
#include <string.h>

#include "transforms/cast.h"
#include "transforms/npy.h"
#include "transforms/npz.h"

// Fewer samples are read where they are as large as volumes.
#define SURVEY_BYTES GIB
enum { FEWEST_SAMPLES = 8 };

static void widen(Span *span, double value) {
    *span = (Span){fmin(span->low, value), fmax(span->high, value)};
}

static FeatureSurvey *entry_for(Survey *survey, const char *name, const char *array, const Sample *sample,
                                Arena *arena) {
    for (int i = 0; i < survey->feature_count; i++)
        if (strcmp(survey->features[i].name, name) == 0 &&
            (!array || (survey->features[i].array && strcmp(survey->features[i].array, array) == 0)))
            return &survey->features[i];
    if (survey->feature_count == SURVEY_FEATURES)
        return NULL;
    Span none = {INFINITY, -INFINITY};
    FeatureSurvey *feature = &survey->features[survey->feature_count++];
    *feature = (FeatureSurvey){arena_strdup(arena, name),
                               array ? arena_strdup(arena, array) : NULL,
                               sample->dtype,
                               sample->shape,
                               .length = none,
                               .value = none,
                               .axes = {none, none, none}};
    return feature;
}

static void note_png(FeatureSurvey *feature, Bytes bytes) {
    enum { DEPTH_AT = 24, COLOR_TYPE_AT = 25, RGB = 2, RGBA = 6 };
    if (bytes.size <= COLOR_TYPE_AT)
        return;
    feature->value_png_count += bytes.data[COLOR_TYPE_AT] != RGB && bytes.data[COLOR_TYPE_AT] != RGBA;
    feature->deep_png_count += bytes.data[DEPTH_AT] == 16;
}

static void note_bytes(FeatureSurvey *feature, Bytes bytes) {
    Image image;
    Error ignored;
    int64_t number;
    if (image_open(&image, bytes, &ignored)) {
        feature->image_count++;
        feature->turned_count += image_orientation(&image) != 1;
        feature->axis_count = 2;
        if (image.codec == &png_codec)
            note_png(feature, bytes);
        widen(&feature->axes[0], (double)image.size[0]);
        widen(&feature->axes[1], (double)image.size[1]);
        if (!strstr(feature->codecs.chars, image.codec->name))
            text_list(&feature->codecs, image.codec->name);
    } else if (text_to_int(bytes, &number)) {
        feature->integer_count++;
        widen(&feature->value, (double)number);
    }
}

static void note(FeatureSurvey *feature, const Sample *sample) {
    enum { MOST_NUMBERS = 4096 };
    int64_t length = shape_elements(&sample->shape, 0), width = dtype_size(sample->dtype);
    feature->count++;
    widen(&feature->length, (double)length);
    if (sample->dtype == DTYPE_BYTES)
        note_bytes(feature, sample_bytes(sample));
    for (int64_t i = 0; sample->dtype != DTYPE_BYTES && i < length; i += length / MOST_NUMBERS + 1) {
        int64_t aligned[1];
        double value;
        cast_elements(&value, DTYPE_FLOAT64, memcpy(aligned, sample->data + i * width, width), sample->dtype,
                      1);
        widen(&feature->value, value);
    }
}

static const char *likely_layout(const Shape *shape) {
    enum { MOST_CHANNELS = 4 };
    if (shape->rank != 3 && shape->rank != 4)
        return NULL;
    if (shape->sizes[shape->rank - 1] <= MOST_CHANNELS)
        return shape->rank == 3 ? "HWC" : NULL;
    if (shape->sizes[0] <= MOST_CHANNELS)
        return shape->rank == 3 ? "CHW" : "CDHW";
    return NULL;
}

static void note_axes(FeatureSurvey *feature, const Shape *shape) {
    if (feature->array_count++ == 0)
        feature->layout = likely_layout(shape);
    const char *layout = feature->layout ? feature->layout : shape->names;
    feature->axis_count = 0;
    for (int axis = 0; shape->rank >= 2 && shape->rank <= 4 && axis < shape->rank; axis++)
        if (layout[axis] != 'C' && feature->axis_count < (int)COUNT_OF(feature->axes))
            widen(&feature->axes[feature->axis_count++], (double)shape->sizes[axis]);
}

// Returns whether the bytes are an array. Only files like the first count, as a field takes no others.
static bool note_array(Survey *survey, const char *name, const char *array, Sample sample, Arena *arena,
                       Scratch *scratch) {
    Error ignored;
    Bytes bytes = sample_bytes(&sample);
    if ((bytes_start_with(bytes, NPZ_MAGIC) && !npz_extract(bytes, array, &bytes, scratch, &ignored)) ||
        !npy_decode(bytes, NULL, &sample, &ignored))
        return false;
    FeatureSurvey *feature = entry_for(survey, name, array, &sample, arena);
    if (feature && feature->dtype == sample.dtype && feature->shape.rank == sample.shape.rank) {
        note(feature, &sample);
        note_axes(feature, &sample.shape);
    }
    return true;
}

static bool note_arrays(Survey *survey, const char *name, Sample sample, Arena *arena, Scratch *scratch) {
    Bytes bytes = sample_bytes(&sample);
    const char *arrays[SURVEY_FEATURES];
    int count = bytes_start_with(bytes, NPZ_MAGIC) ? npz_list(bytes, arrays, SURVEY_FEATURES, arena) : 0;
    if (count == 1 || bytes_start_with(bytes, NPY_MAGIC))
        return note_array(survey, name, NULL, sample, arena, scratch);
    bool any = false;
    for (int i = 0; i < count; i++)
        any |= note_array(survey, name, arrays[i], sample, arena, scratch);
    return any;
}

static bool note_record(Survey *survey, const Dataset *dataset, uint64_t id, Scratch *scratch, Error *error) {
    Record record;
    Text name;
    if (!dataset_read(dataset, id, &record, scratch, error))
        return record_blame(&record, error);
    for (int i = 0; i < SURVEY_FEATURES && dataset_feature_name(dataset, &record, i, &name); i++) {
        Sample sample;
        if (!dataset_feature(dataset, &record, name.chars, &sample, scratch, error))
            continue; // such as a list of strings, which no field can take
        if (sample.dtype == DTYPE_BYTES && note_arrays(survey, name.chars, sample, dataset->arena, scratch))
            continue;
        FeatureSurvey *feature = entry_for(survey, name.chars, NULL, &sample, dataset->arena);
        if (feature && feature->dtype == sample.dtype)
            note(feature, &sample);
    }
    return true;
}

static uint64_t spread_id(const Survey *survey, const Dataset *dataset, int64_t number) {
    return (dataset->sample_count - 1) * number / max64(survey->sample_count - 1, 1);
}

bool survey_take(Survey *survey, const Dataset *dataset, Error *error) {
    Budget budget = {.limit = dataset->environment.memory_limit};
    Scratch scratch = {.budget = &budget};
    bool ok = true;
    *survey = (Survey){.sample_count = min64((int64_t)dataset->sample_count,
                                             clamp64(SURVEY_BYTES / (dataset->sample_bytes + 1),
                                                     FEWEST_SAMPLES, SURVEY_SAMPLES))};
    for (int64_t i = 0; i < survey->sample_count; i++)
        dataset_expect(dataset, spread_id(survey, dataset, i), 1);
    for (int64_t i = 0; ok && i < survey->sample_count; i++) {
        if (!note_record(survey, dataset, spread_id(survey, dataset, i), &scratch, error)) {
            ok = error->kind == ERROR_BAD_SAMPLE;
            if (survey->bad_count++ == 0)
                survey->first_bad = *error;
        }
        scratch_reset(&scratch);
    }
    scratch_destroy(&scratch);
    return ok;
}
