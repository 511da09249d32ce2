// The starter's fields for an image's objects.
#pragma once

#include <stdio.h>

#include "infeed/inspect/object_lists.h"

typedef struct {
    const Survey *survey;
    ObjectLists lists;
    int64_t most_objects; // in the split for training, so that all splits give one shape
    bool is_evaluation;
} ObjectSuggestion;

// The image's flip and resize.
void suggest_objects_image_steps(FILE *out, const ObjectSuggestion *suggestion);

void suggest_objects_fields(FILE *out, const ObjectSuggestion *suggestion, const char *image);
