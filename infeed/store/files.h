// The files of a dataset, and opening them for reads.
#pragma once

#include <stdatomic.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/list.h"
#include "base/value.h"

typedef struct Remote Remote;

// One version of a remote file.
typedef struct {
    Remote *remote;
    const char *url, *etag;
    uint64_t key; // a hash of the place and the version
} Object;

typedef struct {
    const char *path;
    int64_t size, modified_ns;  // when it was listed
    atomic_int kept_descriptor; // -1 if none
    const Object *object;       // NULL on a disk
} DataFile;

// As `modified_ns`, with a size of 0: a file that a dataset names, and that is not there.
#define FILE_IS_MISSING INT64_MIN

typedef struct {
    DataFile *at;
    size_t count;
    uint64_t inodes_hash; // the sum of `files_hash_inode` for those that were listed on a disk
} Files;

typedef struct {
    const char **at;
    size_t count;
} Paths;

// A read that may end later. The caller fills in the first group.
typedef struct {
    DataFile *file;
    int64_t offset, size;
    uint8_t *buffer;
    Error *error; // written only on failure

    int descriptor;
    int64_t done;
    bool is_pending;
    List in_remote;
    void *awaited; // its Remote's
} Read;

// How files that are not on a disk are found and read. remote/ implements it. All but `find` are for any
// thread.
struct Remote {
    bool is_connected; // whether it has met a URL
    // Adds what each URL or glob matches, which must be something. A folder stands for all that is under it.
    bool (*find)(Remote *remote, const Paths *urls, Files *files, Error *error);
    // Blocks, and does not use the cache.
    bool (*read)(const DataFile *file, int64_t offset, int64_t size, void *out, Error *error);
    // Says that these bytes will soon be read. Never waits.
    void (*expect)(const DataFile *file, int64_t first, int64_t end);
    // Copies what has come, and asks for what is missing. Never waits. Returns whether the read has ended.
    bool (*advance)(Read *read);
    // Ends a pending read without its bytes.
    void (*abandon)(Read *read);
};

void paths_sort(Paths *paths);
bool paths_contain(const Paths *sorted, const char *path);
bool paths_equal(const Paths *a, const Paths *b);

Paths files_sorted_paths(const Files *files, Arena *arena);

void files_push(Arena *arena, Files *files, const DataFile *file);

// Bytewise by path, without repeats. Returns the path of a file that was there twice, or NULL.
const char *files_sort(Files *files);

// NULL unless it is among them.
DataFile *files_look_up(const Files *sorted, const char *path);

// The length of the folder that all the files are under, with its slash.
size_t files_common_prefix(const Files *files);

int64_t files_total_size(const Files *files);
size_t files_count_missing(const Files *files);

// Of the sizes alone, so that it survives a copy.
uint64_t files_hash_sizes(const Files *files, uint64_t hash);

// Changes when a file is written or replaced, even if it keeps its size and its date.
uint64_t files_hash_inode(const struct stat *status);

void files_close(Files *files);

// For any thread. With `keep`, the descriptor stays open for later reads while the process has some to spare.
// A remote file has none.
int file_acquire(DataFile *file, bool keep, Error *error);
void file_release(DataFile *file, int descriptor);

// A file that changed since it was listed would give other samples under the same ids.
bool file_check_unchanged(const DataFile *file, int descriptor, Error *error);

// Blocks until all the bytes are there.
bool file_read(const DataFile *file, int descriptor, int64_t offset, int64_t size, void *out, Error *error);

// Says that these bytes will soon be read, which matters to remote files. Never waits.
void file_expect(const DataFile *file, int64_t first, int64_t end);

// A whole small file, with a NUL after it.
bool file_load(DataFile *file, Arena *arena, Bytes *content, Error *error);

// Reports a read that gave `result`: 0 or a negated errno.
bool file_fail_read(const DataFile *file, int64_t result, Error *error);
