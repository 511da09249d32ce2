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

// For any thread. Removes other entries if it must.
bool cache_take_room(CacheEntry *entry, int64_t size, Error *error);

// Of the files that are still being written.
#define CACHE_UNFINISHED_PREFIX ".draft-"

// An entry's unpacked copy of its dataset's nth file, and its list of those files' 64-bit keys.
#define CACHE_COPY_NAME "%zu.unpacked"
#define CACHE_COPY_KEYS "copy-keys-v1"

// Makes hard links to the copies that other entries have of the files with these keys.
void cache_adopt_copies(const CacheEntry *entry, const uint64_t *keys, size_t count);
