// The files of a dataset: finding them, and opening them for reads.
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

// Expands a path, a glob or a list of them. Each must match something on a disk.
bool files_expand(const Value *patterns, Arena *arena, Paths *paths, Error *error);

// Dot files, and the folder that macOS adds to archives.
bool files_is_hidden(const char *name);

// Adds the files under a folder, at any depth and through symbolic links, except hidden ones.
bool files_walk(const char *folder, Arena *arena, Files *files, Error *error);

// Adds one file, which must exist.
bool files_add(const char *path, Arena *arena, Files *files, Error *error);

// Expands patterns or URLs to files, a folder standing for the files under it, and sorts them.
bool files_find(const Value *patterns, Remote *remote, Arena *arena, Files *files, Error *error);

// Adds the file of that name that lies in the same folder as `neighbour`.
bool files_add_beside(const DataFile *neighbour, const char *name, Arena *arena, Files *files, Error *error);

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

// The lines of a small text file, without a byte-order mark, line ends or blank lines at its end.
bool files_read_lines(const char *path, Arena *arena, Paths *lines, Error *error);
bool files_split_lines(Bytes text, const char *path, Arena *arena, Paths *lines, Error *error);
