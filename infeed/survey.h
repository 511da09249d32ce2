// What a dataset's features are like, from samples spread over it.
#pragma once

#include "infeed/dataset.h"

enum { SURVEY_SAMPLES = 2000, SURVEY_FEATURES = 64 };

typedef struct {
    double low, high;
} Span;

typedef struct {
    const char *name;
    DType dtype;
    Shape shape;        // of the first
    int64_t count;      // of the samples that have it
    Span length, value; // in elements or bytes; of numbers, also those written as text
    int64_t image_count, turned_count, integer_count;
    Span height, width;
    Text codecs;
} FeatureSurvey;

typedef struct {
    FeatureSurvey features[SURVEY_FEATURES];
    int feature_count;
    int64_t sample_count, bad_count;
    Error first_bad;
} Survey;

// Fails only if storage or memory does.
bool survey_take(Survey *survey, const Dataset *dataset, Error *error);
