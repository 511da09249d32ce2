// The splits that were found under a path.
#pragma once

#include "infeed/dataset/dataset.h"

typedef struct {
    const char *name;
    Value *source;
    Value *some_files;       // a source to survey in its place, if all of it would take long; usually NULL
    Files named_files;       // by a table's rows, which its source keeps no list of
    const char *path_column; // that names them
    const char *task; // a constant such as "captions", if other splits may have the same images; usually NULL
} Split;

typedef struct {
    Split *splits; // those for training come first
    size_t split_count;
    Files listed;       // all that is under the path
    size_t root_length; // of the folder that they are in
} Discovery;
