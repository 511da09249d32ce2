#pragma once

#include "infeed/store/cache.h"

enum { DRAFT_SEAL_SECONDS = 1000000000 };

// A file that takes its name only when it is whole. For one thread.
typedef struct {
    CacheEntry *entry; // NULL outside the cache
    const char *path;
    char *temporary;
    FILE *file;
    // A copy gets DRAFT_SEAL_SECONDS as its time, so that any later change shows. If another daemon was
    // first, its copy stays: a swap would look like a change of the data.
    bool is_copy;
} Draft;

// Needs `draft_close` also after a failure.
bool draft_open(Draft *draft, CacheEntry *entry, const char *path, Error *error);
bool draft_write(Draft *draft, const void *bytes, size_t size, Error *error);
// Takes the disk's room for bytes that will be written to the descriptor.
bool draft_reserve(Draft *draft, int64_t offset, int64_t size, Error *error);
bool draft_publish(Draft *draft, Error *error);
void draft_close(Draft *draft);
