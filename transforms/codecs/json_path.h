// Finds what a path with dots names in a JSON text.
//
// A part of the path is a key, or a place in a list. Any other list on the way, or at the end, becomes an
// axis of the result, so `objects.bbox` gives a row for each object.
#pragma once

#include "base/json_walk.h"
#include "transforms/tensor.h"

typedef struct {
    WalkKind kind; // of all the values: WALK_BOOL, WALK_NUMBER or WALK_TEXT; WALK_NULL if there is none
    Shape shape;   // a list's, or without axes
    Bytes *values; // their texts, in C order and in the scratch
} JsonValues;

// A path that names nothing, a null, a mapping, or values that form no array, is a bad sample.
bool json_path_find(Bytes json, const char *path, JsonValues *found, Scratch *scratch, Error *error);
