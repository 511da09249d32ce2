// The settings as a tree of values: a YAML file, with flags laid over it.
#pragma once

#include "base/value.h"

// A flag, as the setting that it stands for.
typedef struct {
    const char *flag; // for messages
    const char *key;  // such as "pipelines.train.seed"
    const char *value;
    bool is_yaml;      // else plain text
    bool adds_to_list; // with other flags for the same key
} Override;

typedef struct {
    const char *file;
    const char *base_folder;   // where relative paths start, if not in the file's folder
    const char *only_pipeline; // loads no other
    Override *overrides;
    size_t override_count;
    bool configures_process; // the log and the placement, as soon as it can, so that indexing follows them
    bool checks_functions;   // refuses a Python function that gives different results for one sample
} ConfigSource;

// NULL if the file cannot be read.
Value *tree_read(const ConfigSource *source, Problems *problems);
