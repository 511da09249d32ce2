// Memory that is filled once and never cleared, so a dataset larger than it does not churn it, and readers
// need no lock. For any thread.
#pragma once

#include <stdatomic.h>

#include "base/mapping.h"

typedef struct {
    uint64_t id, name;
} CacheKey;

typedef struct {
    Mapping memory; // the chains' heads, then the items
    uint64_t chain_count;
    _Atomic int64_t used;
} CacheTable;

// Takes `size` bytes at most, and those only as they are filled.
bool cache_table_create(CacheTable *table, int64_t size, uint64_t sample_count, Error *error);

// Accepts a zeroed table.
void cache_table_destroy(CacheTable *table);

// NULL unless the item is there and was published.
const void *cache_table_find(const CacheTable *table, CacheKey key);

// Room for an item, or NULL if it does not fit or was claimed before. One that is never published stays
// claimed, so what failed is not tried again.
void *cache_table_claim(CacheTable *table, CacheKey key, int64_t size);
void cache_table_publish(void *item);
