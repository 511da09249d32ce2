// Which of a sample's objects a field holds. Every field that follows it holds the same, in the same order.
#pragma once

#include "transforms/geometry/box_format.h"

typedef struct {
    int64_t number;       // in the sample's lists
    Box box;              // in the final image
    double visible_share; // of the area that the box had in the decoded image
} KeptObject;

// It lives in scratch and never changes.
typedef struct Objects {
    const Trace *image; // NULL if the boxes follow none
    ImagePath path;     // of that image
    const KeptObject *at;
    int64_t count;
    int64_t stored_count;    // in the sample's lists
    const Box *stored_boxes; // in pixels of the decoded image, not clipped; NULL if the objects have no boxes
    BoxFormat format;        // with `unit`: how those were read
    CoordinateUnit unit;
    const Bytes *stored_masks; // after `decode_instances`
    int64_t truncated_count;   // that `pad_to` cut off
} Objects;

// Gives the context's trace these objects.
bool objects_set(const Objects *objects, SampleContext *context, Error *error);

// Makes a list with an entry for each stored object hold those of the context's leader. If that is an image,
// it keeps them all.
bool objects_follow(Sample *list, SampleContext *context, Error *error);

// Keeps the objects that are flagged, in the trace and in the list, which has an entry for each.
bool objects_keep(Sample *list, const bool *flags, SampleContext *context, Error *error);

// Notes that only the first `count` are left. Does nothing unless the trace has objects.
bool objects_truncate(int64_t count, SampleContext *context, Error *error);

// The elements of a list of numbers. NULL after a failure.
const double *objects_read_numbers(Sample *list, SampleContext *context, Error *error);
