// One tensor of a batch: the feature that it comes from, and its transforms.
#pragma once

#include "infeed/memory/shelving.h"
#include "transforms/chain.h"

typedef struct Field {
    const char *name;
    Place place;

    const char *from;
    const Value *transforms;
    Ints shape;
    const char *layout, *mask_of;
    double fill;

    Chain chain;
    Feature source;
    SampleSpec feature;        // as the sample transforms get it
    SampleSpec sample;         // as they leave it
    const struct Field *image; // that this is the mask of
    const struct Field *guide; // that one of its transforms looks at
    bool is_guide;
} Field;

extern const Arg field_args[];

bool field_parse(Field *field, const ValueItem *item, const Caches *caches, Problems *problems);

// NULL if there is none of that name.
Field *field_find(Field *fields, int count, const char *name);

// A sample that shows the features' types. Without one, a field is checked as far as it can be.
typedef struct {
    const Dataset *dataset;
    const Record *record;
    Scratch *scratch;
} Probe;

// Whether the probe shows the field's type: a bad sample or an empty list does not.
bool field_can_learn(const Field *field, const Probe *probe);

// Works out the types and shapes, and checks the tensor transforms on a block of `rows`.
bool field_bind(Field *field, const Probe *probe, int64_t rows, int64_t memory_limit, Problems *problems);

// Runs the sample transforms. The result has the shape of `field->sample` and may still have work pending.
bool field_load(const Field *field, const Dataset *dataset, const Record *record, Sample *sample,
                SampleContext *context, Error *error);

int64_t field_sample_bytes(const Field *field);

// Plans the tensor transforms before number `end`. The caller destroys the view, also after a failure.
bool field_view(const Field *field, int end, int64_t rows, int64_t memory_limit, View *view, Error *error);

uint64_t field_hash(const Field *field, uint64_t hash);
