// What a dataset's features are like, from samples spread over it.
#pragma once

#include "infeed/dataset.h"

enum { SURVEY_SAMPLES = 2000, SURVEY_FEATURES = 64 };

typedef struct {
    double low, high;
} Span;

typedef struct {
    const char *name;
    const char *array; // its name in an .npz file that holds several, or NULL
    DType dtype;
    Shape shape;        // of the first
    int64_t count;      // of the samples that have it
    Span length, value; // in elements or bytes; of numbers, also those written as text
    int64_t image_count, turned_count, integer_count;
    int64_t value_png_count, deep_png_count; // with a palette or grey; with 16 bits
    int64_t array_count; // of .npy or .npz files, whose contents the type, shape and values then describe
    const char *layout;  // for decode_npy, where an array seems to have channels that it would not expect
    int axis_count;      // of an image or a volume, without the channels
    Span axes[3];
    Text codecs;
} FeatureSurvey;

typedef struct {
    FeatureSurvey features[SURVEY_FEATURES];
    int feature_count;
    int64_t sample_count, bad_count;
    Error first_bad;
} Survey;

static inline bool survey_is_image(const FeatureSurvey *feature) {
    return feature->image_count * 2 > feature->count;
}

// Fails only if storage or memory does.
bool survey_take(Survey *survey, const Dataset *dataset, Error *error);
