// What the caches hold of a sample's features. None of it changes a byte of the output.
#pragma once

#include "infeed/cache/caches.h"
#include "infeed/dataset/feature.h"

// A feature as one field wants it.
typedef struct {
    FeatureName name;
    bool is_image; // it goes to `decode_image` or `decode_bands`
    ImageUse use;
    uint64_t key;
    const Caches *caches;
} Feature;

Feature feature_cache_describe(FeatureName name, bool is_image, ImageUse use, const Caches *caches);

// Whether that cache has this feature of a located record.
bool feature_cache_has(const Feature *feature, CacheKind kind, const Record *record);

// Takes the feature from the caches, or else from the record, and then offers it to them.
bool feature_cache_load(const Feature *feature, const Source *source, const Record *record, Sample *sample,
                        SampleContext *context, Error *error);
