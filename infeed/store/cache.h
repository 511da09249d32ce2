// The folder where indexes and unpacked files are kept between runs. Each dataset has a subfolder, locked
// while any daemon uses it, and the least recently used make way for new ones.
#pragma once

#include <pthread.h>
#include <stdio.h>

#include "base/arena.h"
#include "base/error.h"

typedef struct {
    const char *folder;
    int64_t limit;
} CacheOptions;

#define CACHE_DEFAULT_LIMIT (64 * GIB)

// $CACHE_DIRECTORY under systemd, or else the user's cache folder.
const char *cache_default_folder(Arena *arena);

typedef struct {
    CacheOptions options;
    const char *path;
    int lock;      // -1 if the entry cannot be had
    Error failure; // why
    pthread_mutex_t mutex;
    int64_t room; // that is known to be free
} CacheEntry;

// A failure shows only when something is written, since most datasets can do without.
void cache_open(CacheEntry *entry, const CacheOptions *options, uint64_t key, Arena *arena);
void cache_close(CacheEntry *entry);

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
