// The files of a dataset, and opening them for reads.
#pragma once

#include <stdatomic.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/value.h"

typedef struct Remote Remote;
typedef struct Object Object;

typedef struct {
    const char *path;
    int64_t size, modified_ns;  // when it was listed
    atomic_int kept_descriptor; // -1 if none
    const Object *object;       // NULL on a disk
} DataFile;

typedef struct {
    DataFile *at;
    size_t count;
} Files;

typedef struct {
    const char **at;
    size_t count;
} Paths;

void paths_sort(Paths *paths);
bool paths_contain(const Paths *sorted, const char *path);

void files_push(Arena *arena, Files *files, const DataFile *file);

// Bytewise by path, without repeats.
void files_sort(Files *files);

// The length of the folder that all the files are under, with its slash.
size_t files_common_prefix(const Files *files);

int64_t files_total_size(const Files *files);

void files_close(Files *files);

// For any thread. With `keep`, the descriptor stays open for later reads while the process has some to spare.
// A remote file has none.
int file_acquire(DataFile *file, bool keep, Error *error);
void file_release(DataFile *file, int descriptor);

// A file that changed since it was listed would give other samples under the same ids.
bool file_check_unchanged(const DataFile *file, int descriptor, Error *error);

// Blocks until all the bytes are there.
bool file_read(const DataFile *file, int descriptor, int64_t offset, int64_t size, void *out, Error *error);

// A whole small file, with a NUL after it.
bool file_load(DataFile *file, Arena *arena, Bytes *content, Error *error);

// Reports a read that gave `result`: 0 or a negated errno.
bool file_fail_read(const DataFile *file, int64_t result, Error *error);
