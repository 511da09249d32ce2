// From a path to the sources that read what is there, one for each split.
#pragma once

#include "infeed/dataset.h"

typedef struct {
    const char *name;
    Value *source;
} Split;

typedef struct {
    Split *splits; // those for training come first
    size_t split_count;
    Files skipped; // apart from those that a source counts itself
} Discovery;

bool discover(Discovery *discovery, const Value *path, Remote *remote, Arena *arena, Error *error);
