// What a dataset's features are like, from samples spread over it.
#pragma once

#include "infeed/dataset/source.h"
#include "infeed/inspect/survey_feature.h"

enum { SURVEY_SAMPLES = 2000, SURVEY_FEATURES = 64 };

typedef struct {
    FeatureSurvey features[SURVEY_FEATURES];
    int feature_count;
    int64_t sample_count, read_count, bad_count;
    Error first_bad;
    Paths unexamined;       // the sorted names of the features that there was no room for
    bool has_unnamed;       // as there was no room for their names either
    bool reads_image_files; // by paths in the samples, so that the source does not list them
} Survey;

#define EACH_FEATURE(feature, survey)                       \
    const FeatureSurvey *feature = (survey)->features;      \
    feature < (survey)->features + (survey)->feature_count; \
    feature++

// Fails only if storage or memory does.
bool survey_take(Survey *survey, const Source *source, int64_t memory_limit, Arena *arena, Error *error);
