// What a starter makes of each feature of a split.
#pragma once

#include "daemon/commands/inspect/suggest_objects.h"
#include "infeed/inspect/class_names.h"
#include "infeed/inspect/discover.h"

typedef enum {
    USE_NONE,
    USE_IMAGE,
    USE_CLIP,
    USE_ARRAY,
    USE_NUMBERS,
    USE_INTEGER_TEXT,
    USE_TEXT, // or a list of texts
    USE_RECORD,
    USE_CLASS_NAME,
    USE_CLASS_LIST, // of names or numbers, as one row
    USE_OBJECTS,    // which have their own printer
} FeatureUse;

// Sizes follow the split for training, and classes are those of all, so that all splits suit one model.
typedef struct {
    const Survey *training;
    const Source **sources;
    size_t count;
    bool are_sampled; // so that some sources have no column open
    Arena *arena;
} AllSplits;

typedef struct {
    const Split *split;
    const Source *source;
    const Survey *survey;
    const AllSplits *all;
    bool is_evaluation, has_mask;
    const FeatureSurvey *image; // the main image or volume, which masks follow; may be NULL
    ObjectSuggestion objects;
    FeatureUse uses[SURVEY_FEATURES];
    ClassNames classes[SURVEY_FEATURES]; // of the features that are used as such
} Suggestion;

// `all` must outlive it.
Suggestion suggestion_make(const Split *split, const Source *source, const Survey *survey,
                           const AllSplits *all);

static inline FeatureUse suggestion_use(const Suggestion *suggestion, const FeatureSurvey *feature) {
    return suggestion->uses[feature - suggestion->survey->features];
}

static inline bool suggestion_has_plain_field(const Suggestion *suggestion, const FeatureSurvey *feature) {
    return suggestion_use(suggestion, feature) != USE_NONE &&
           suggestion_use(suggestion, feature) != USE_OBJECTS;
}

static inline bool suggestion_has_objects(const Suggestion *suggestion) {
    return suggestion->objects.lists.boxes.count > 0;
}

bool suggestion_is_path_column(const Suggestion *suggestion, const FeatureSurvey *feature);

// Whether any feature makes a field without a decision of the user's.
bool suggestion_has_field(const Suggestion *suggestion);

// The same feature in the split for training, or else this one.
const FeatureSurvey *suggestion_in_training(const Suggestion *suggestion, const FeatureSurvey *feature);

// Whether it is an image, or an array that is cropped like one.
bool suggestion_is_spatial(const FeatureSurvey *feature);

bool suggestion_is_mask(const Suggestion *suggestion, const FeatureSurvey *feature);
bool suggestion_has_size_of_image(const Suggestion *suggestion, const FeatureSurvey *feature);
bool suggestion_follows_image(const Suggestion *suggestion, const FeatureSurvey *feature);
