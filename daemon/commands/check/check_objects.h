// What `check --data` finds out about the fields that hold objects.
#pragma once

#include "daemon/commands/object_watch.h"
#include "transforms/geometry/box_format.h"

// Of one field, over good samples. Zeros are a start.
typedef struct {
    int64_t samples, empty_samples, objects, least, most; // as they are stored
    int64_t truncated_samples, truncated_objects;
    int64_t most_before_truncation;

    BoxFormat format;
    CoordinateUnit unit;
    int64_t fractions, thin; // boxes within 0 to 1, and under a pixel wide or high
    int64_t
        misfits[BOX_FORMAT_COUNT]; // boxes far past the image's edge or inside out, if read in each format
} ObjectCounts;

// Of a row that has just been evaluated. `counts` has an entry for each field.
void check_objects_count(ObjectCounts *counts, const ObjectWatch *watch);

void check_objects_add(ObjectCounts *total, const ObjectCounts *more);
void check_objects_print(const ObjectCounts *counts, const Field *field);
