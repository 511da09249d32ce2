// Which of a survey's features describe the objects in an image.
#pragma once

#include "infeed/inspect/survey.h"
#include "transforms/geometry/box_format.h"

typedef enum {
    LIST_NONE,
    LIST_BOXES,  // or one of their four numbers
    LIST_POINTS, // or one of their numbers
    LIST_MASKS,
    LIST_PER_OBJECT, // a number or a text for each object
    LIST_UNUSED,     // about objects, but no field can be guessed for it
} ListRole;

// The features that a field stacks, or just one.
typedef struct {
    const FeatureSurvey *at[BOX_NUMBERS];
    int count;
} FeatureStack;

typedef struct {
    FeatureStack boxes, points; // no boxes means that the rest is empty too, but for `roles`
    BoxFormat format;
    CoordinateUnit unit;
    bool is_format_known, is_upright; // the second: coordinates are of the image after its EXIF orientation
    int64_t most_objects, points_per_object;
    const FeatureSurvey *masks, *crowds;
    ListRole roles[SURVEY_FEATURES];
} ObjectLists;

// Boxes that come with one class for the whole image, as ImageNet's do, are left unused.
ObjectLists object_lists_find(const Survey *survey, const Source *source, const FeatureSurvey *image);
