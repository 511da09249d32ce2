// Memory that is filled once and never cleared, so a dataset larger than it does not churn it, and readers
// need no lock. For any thread.
#pragma once

#include <stdatomic.h>

#include "infeed/mapping.h"

typedef struct {
    uint64_t id, name;
} ShelfKey;

typedef struct {
    Mapping memory; // the chains' heads, then the items
    uint64_t chain_count;
    _Atomic int64_t used;
} Shelf;

// Takes `size` bytes at most, and those only as they are filled.
bool shelf_create(Shelf *shelf, int64_t size, uint64_t sample_count, Error *error);

// Accepts a zeroed shelf.
void shelf_destroy(Shelf *shelf);

// NULL unless the item is there and was published.
const void *shelf_find(const Shelf *shelf, ShelfKey key);

// Room for an item, or NULL if it does not fit or was claimed before. One that is never published stays
// claimed, so what failed is not tried again.
void *shelf_claim(Shelf *shelf, ShelfKey key, int64_t size);
void shelf_publish(void *item);
