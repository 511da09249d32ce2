#include "infeed/survey.h"

#include <math.h>
#include <string.h>

#include "transforms/cast.h"

static void widen(Span *span, double value) {
    *span = (Span){fmin(span->low, value), fmax(span->high, value)};
}

static FeatureSurvey *entry_for(Survey *survey, const char *name, const Sample *sample, Arena *arena) {
    for (int i = 0; i < survey->feature_count; i++)
        if (strcmp(survey->features[i].name, name) == 0)
            return &survey->features[i];
    if (survey->feature_count == SURVEY_FEATURES)
        return NULL;
    Span none = {INFINITY, -INFINITY};
    FeatureSurvey *feature = &survey->features[survey->feature_count++];
    *feature = (FeatureSurvey){arena_printf(arena, "%s", name),
                               sample->dtype,
                               sample->shape,
                               .length = none,
                               .value = none,
                               .height = none,
                               .width = none};
    return feature;
}

static void note_bytes(FeatureSurvey *feature, Bytes bytes) {
    Image image;
    Error ignored;
    int64_t number;
    if (image_open(&image, bytes, &ignored)) {
        feature->image_count++;
        feature->turned_count += image_orientation(&image) != 1;
        widen(&feature->height, (double)image.size[0]);
        widen(&feature->width, (double)image.size[1]);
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

static bool note_record(Survey *survey, const Dataset *dataset, uint64_t id, Scratch *scratch, Error *error) {
    Record record;
    Text name;
    if (!dataset_read(dataset, id, &record, scratch, error))
        return record_blame(&record, error);
    for (int i = 0; i < SURVEY_FEATURES && dataset_feature_name(dataset, &record, i, &name); i++) {
        Sample sample;
        if (!dataset_feature(dataset, &record, name.chars, &sample, scratch, error))
            continue; // such as a list of strings, which no field can take
        FeatureSurvey *feature = entry_for(survey, name.chars, &sample, dataset->arena);
        if (feature && feature->dtype == sample.dtype)
            note(feature, &sample);
    }
    return true;
}

bool survey_take(Survey *survey, const Dataset *dataset, Error *error) {
    Budget budget = {.limit = dataset->environment.memory_limit};
    Scratch scratch = {.budget = &budget};
    bool ok = true;
    *survey = (Survey){.sample_count = min64((int64_t)dataset->sample_count, SURVEY_SAMPLES)};
    for (int64_t i = 0; ok && i < survey->sample_count; i++) {
        if (!note_record(survey, dataset,
                         (dataset->sample_count - 1) * i / max64(survey->sample_count - 1, 1), &scratch,
                         error)) {
            ok = error->kind == ERROR_BAD_SAMPLE;
            if (survey->bad_count++ == 0)
                survey->first_bad = *error;
        }
        scratch_reset(&scratch);
    }
    scratch_destroy(&scratch);
    return ok;
}
