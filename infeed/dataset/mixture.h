// A source over several others. Its ids count through them in turn. How often each is drawn is up to the
// order; see order/mixture.h.
#pragma once

#include "infeed/dataset/source.h"

enum { MIXTURE_MAX_SOURCES = 64 };

// The feature that holds a source's place in the list.
#define MIXTURE_FEATURE "source"

// What to do where the sources name their classes differently.
typedef enum { LABELS_SAME, LABELS_BY_NAME, LABELS_AS_STORED } MixedLabels;

typedef struct {
    const char *stored, *name;
} Rename;

// One of a mixture's sources.
typedef struct {
    Source source; // as the mixture shows it: with the new names, the new labels and `source`
    Source *stored;
    int number;
    uint64_t weight; // the weights have no common divisor
    Rename *renames;
    size_t rename_count;

    // Once it is open.
    uint64_t first_id;
    Paths wanted;          // by their stored names
    const int64_t *labels; // the new number of each of its classes; NULL if they keep theirs
} MixtureMember;

typedef struct Mixture {
    Source source;
    MixtureMember *members;
    int count;
    MixedLabels labels;
    Arena arena;
} Mixture;

#define EACH_MEMBER(member, mixture)                \
    MixtureMember *member = (mixture)->members;     \
    member < (mixture)->members + (mixture)->count; \
    member++

// These take any open source, as a mixture of just itself if it is none.
int mixture_count(const Source *source);
const Source *mixture_source(const Source *source, int number);
int mixture_number_of(const Source *source, uint64_t id);
