// What a field's `from` names: one feature, the first of several that a sample has, or a stack of them.
#pragma once

#include "base/args.h"
#include "infeed/dataset/source.h"

typedef struct {
    const char *text; // for messages and keys
    // For each entry of `from`: the entry itself, and then the names between its semicolons.
    const Paths *parts;
    int part_count;
    bool is_stack;   // `from` is a list
    bool keeps_text; // a number in a table is wanted as it was written

    // These matter in a source that `has_lists`, and `lists_bytes` alone also in a mixture.
    bool is_list; // with `lists_bytes`: it is a list of any length, and a sample that lacks it has an empty
                  // one
    bool lists_bytes; // its strings are a list, even if there is just one
} FeatureName;

FeatureName feature_name_parse(Texts from, bool is_stack, Arena *arena);

// Adds every name that `feature_read` may ask for.
void feature_name_list(const FeatureName *name, Paths *wanted, Arena *arena);

// A missing feature makes a bad sample, unless it is a list.
bool feature_read(const FeatureName *name, const Source *source, const Record *record, Sample *sample,
                  Scratch *scratch, Error *error);
