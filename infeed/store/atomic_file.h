#pragma once

#include "infeed/store/cache_folder.h"

enum { ATOMIC_FILE_SEAL_SECONDS = 1000000000 };

// A file that takes its name only when it is whole. For one thread.
typedef struct {
    CacheEntry *entry; // NULL outside the cache
    const char *path;
    char *temporary;
    FILE *file;
    // A copy gets ATOMIC_FILE_SEAL_SECONDS as its time, so that any later change shows. If another daemon was
    // first, its copy stays: a swap would look like a change of the data.
    bool is_copy;
} AtomicFile;

// Needs `atomic_file_close` also after a failure.
bool atomic_file_open(AtomicFile *atomic_file, CacheEntry *entry, const char *path, Error *error);
bool atomic_file_write(AtomicFile *atomic_file, const void *bytes, size_t size, Error *error);
// Takes the disk's room for bytes that will be written to the descriptor.
bool atomic_file_reserve(AtomicFile *atomic_file, int64_t offset, int64_t size, Error *error);
bool atomic_file_publish(AtomicFile *atomic_file, Error *error);
void atomic_file_close(AtomicFile *atomic_file);
