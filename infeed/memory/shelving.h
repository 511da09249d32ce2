// What the caches hold of a sample's features. None of it changes a byte of the output.
#pragma once

#include "infeed/memory/caches.h"

// A feature as one field wants it.
typedef struct {
    const char *name;
    bool is_image; // it goes to `decode_image`
    uint64_t key;
    const Caches *caches;
} Feature;

Feature shelving_describe(const char *name, bool is_image, const Caches *caches);

// Whether that cache has this feature of a located record.
bool shelving_has(const Feature *feature, CacheKind kind, const Record *record);

// Takes the feature from the caches, or else from the record, and then offers it to them.
bool shelving_load(const Feature *feature, const Dataset *dataset, const Record *record, Sample *sample,
                   SampleContext *context, Error *error);
