// The classes that a column holds as text or as lists, over all the splits.
#pragma once

#include "infeed/inspect/survey.h"

typedef struct {
    Paths names;           // sorted as `class_index` does; none if there are too many or none at all
    const char *separator; // between several in one text; a guess, and usually NULL
    bool are_numbers;      // from 0
    int64_t depth;         // how many there are, or the largest number plus 1
    uint64_t row_count;
} ClassNames;

// Reads that feature of every sample, so it is for sources that keep it apart from their images.
ClassNames class_names_collect(const Source *const *sources, size_t count, const FeatureSurvey *feature,
                               Arena *arena);
