// A source that is a part of another, such as its last 1%.
#pragma once

#include "infeed/dataset/source.h"

// `text` is FROM:TO by Python's rules. Each end is empty, a number of samples or a percentage. The range
// opens and closes `whole`, and checks the text then.
Source *range_new(Source *whole, const char *text, Arena *arena);

typedef struct {
    uint64_t first, count;
} Span;

// What `text` chooses of `total` samples.
bool range_resolve(const char *text, uint64_t total, Span *span, Error *error);

// The samples that a format's own keys choose, one span after the other.
typedef struct Selection {
    Span *spans;
    uint64_t *starts; // the id of each span's first sample within the selection
    size_t count;
    Span former;               // what a release chose instead
    const char *former_advice; // NULL if it chose the same
} Selection;

void selection_add(Selection *selection, Span span, Arena *arena);

// The part of a file source that its dataset's `selection` names.
Source *range_new_selected(Source *whole, Arena *arena);
