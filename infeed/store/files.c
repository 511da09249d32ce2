#include "infeed/store/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/read_file.h"
#include "base/text.h"

#define MAX_TEXT_BYTES GIB

// Well under the usual limit of 1,024, which sockets and rings share.
enum { MAX_KEPT_DESCRIPTORS = 512 };
static atomic_int kept_descriptors;

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void paths_sort(Paths *paths) {
    if (paths->count > 0)
        qsort(paths->at, paths->count, sizeof *paths->at, compare_paths);
}

bool paths_contain(const Paths *sorted, const char *path) {
    return sorted->count > 0 && bsearch(&path, sorted->at, sorted->count, sizeof path, compare_paths);
}

bool paths_equal(const Paths *a, const Paths *b) {
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++)
        same = strcmp(a->at[i], b->at[i]) == 0;
    return same;
}

Paths files_sorted_paths(const Files *files, Arena *arena) {
    Paths paths = {arena_alloc(arena, files->count, sizeof *paths.at), files->count};
    for (size_t i = 0; i < files->count; i++)
        paths.at[i] = files->at[i].path;
    paths_sort(&paths);
    return paths;
}

void files_push(Arena *arena, Files *files, const DataFile *file) {
    *ARENA_PUSH(arena, files->at, files->count) = *file;
}

static int compare_files(const void *a, const void *b) {
    return strcmp(((const DataFile *)a)->path, ((const DataFile *)b)->path);
}

const char *files_sort(Files *files) {
    if (files->count == 0)
        return NULL;
    const char *repeated = NULL;
    qsort(files->at, files->count, sizeof(DataFile), compare_files);
    size_t kept = 1;
    for (size_t i = 1; i < files->count; i++)
        if (compare_files(&files->at[i], &files->at[kept - 1]) != 0)
            files->at[kept++] = files->at[i];
        else if (!repeated)
            repeated = files->at[i].path;
    files->count = kept;
    return repeated;
}

static int compare_path_with_file(const void *path, const void *file) {
    return strcmp(path, ((const DataFile *)file)->path);
}

DataFile *files_look_up(const Files *sorted, const char *path) {
    return sorted->count > 0
               ? bsearch(path, sorted->at, sorted->count, sizeof(DataFile), compare_path_with_file)
               : NULL;
}

size_t files_common_prefix(const Files *files) {
    if (files->count == 0)
        return 0;
    const char *first = files->at[0].path;
    size_t prefix = basename(first) - first;
    for (size_t i = 1; i < files->count; i++)
        while (prefix > 0 && (first[prefix - 1] != '/' || strncmp(first, files->at[i].path, prefix) != 0))
            prefix--;
    return prefix;
}

int64_t files_total_size(const Files *files) {
    int64_t total = 0;
    for (size_t i = 0; i < files->count; i++)
        total = size_add(total, files->at[i].size);
    return total;
}

size_t files_count_missing(const Files *files) {
    size_t count = 0;
    for (size_t i = 0; i < files->count; i++)
        count += files->at[i].modified_ns == FILE_IS_MISSING;
    return count;
}

uint64_t files_hash_sizes(const Files *files, uint64_t hash) {
    for (size_t i = 0; i < files->count; i++)
        hash = mix64(hash + (uint64_t)files->at[i].size + 1);
    return hash;
}

uint64_t files_hash_inode(const struct stat *status) {
    return mix64(mix64(status->st_ino) + (uint64_t)clock_timespec_ns(status->st_ctim));
}

void files_close(Files *files) {
    for (DataFile *file = files->at; file && file < files->at + files->count; file++) {
        if (file->kept_descriptor >= 0) {
            close(file->kept_descriptor);
            file->kept_descriptor = -1;
            kept_descriptors--;
        }
    }
}

static bool may_keep_another(void) {
    struct rlimit limit;
    return kept_descriptors < MAX_KEPT_DESCRIPTORS && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
           (rlim_t)kept_descriptors < limit.rlim_cur / 4;
}

int file_acquire(DataFile *file, bool keep, Error *error) {
    int none = -1, descriptor = file->kept_descriptor;
    if (descriptor >= 0 || file->object)
        return descriptor;
    descriptor = open(file->path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        error_format(error, ERROR_IO, "cannot open %s: %m", file->path);
    else if (keep && may_keep_another() &&
             atomic_compare_exchange_strong(&file->kept_descriptor, &none, descriptor))
        kept_descriptors++;
    return descriptor;
}

void file_release(DataFile *file, int descriptor) {
    if (descriptor >= 0 && descriptor != file->kept_descriptor)
        close(descriptor);
}

bool file_fail_read(const DataFile *file, int64_t result, Error *error) {
    if (result == 0)
        return FAIL(error, ERROR_IO,
                    "%s has changed since it was indexed; restart or reload to index it again", file->path);
    errno = (int)-result;
    return FAIL(error, ERROR_IO, "cannot read %s: %m", file->path);
}

bool file_check_unchanged(const DataFile *file, int descriptor, Error *error) {
    struct stat status;
    if (file->object) // each of its reads names the version
        return true;
    if (fstat(descriptor, &status) != 0)
        return file_fail_read(file, -errno, error);
    return (status.st_size == file->size && clock_timespec_ns(status.st_mtim) == file->modified_ns) ||
           file_fail_read(file, 0, error);
}

bool file_read(const DataFile *file, int descriptor, int64_t offset, int64_t size, void *out, Error *error) {
    if (file->object)
        return file->object->remote->read(file, offset, size, out, error);
    for (int64_t done = 0; done < size;) {
        ssize_t result = pread(descriptor, (char *)out + done, size - done, offset + done);
        if (result > 0)
            done += result;
        else if (result == 0 || errno != EINTR)
            return file_fail_read(file, result ? -errno : 0, error);
    }
    return true;
}

void file_expect(const DataFile *file, int64_t first, int64_t end) {
    if (file->object)
        file->object->remote->expect(file, first, end);
}

bool file_load(DataFile *file, Arena *arena, Bytes *content, Error *error) {
    if (!file->object)
        return read_file(file->path, MAX_TEXT_BYTES, arena, content, error) ||
               FAIL_AT(error, "%s", file->path);
    if (file->size > MAX_TEXT_BYTES)
        return REFUSE(error, "%s may be at most %s", file->path, text_size(MAX_TEXT_BYTES).chars);
    uint8_t *bytes = arena_alloc(arena, file->size + 1, 1);
    *content = (Bytes){bytes, file->size};
    return file->object->remote->read(file, 0, file->size, bytes, error);
}
