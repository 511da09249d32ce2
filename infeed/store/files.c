#include "infeed/store/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/slurp.h"
#include "base/text.h"
#include "infeed/store/remote/remote.h"

#define LARGEST_TEXT GIB

// Well under the usual limit of 1,024, which sockets and rings share.
enum { MOST_KEPT_DESCRIPTORS = 512 };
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

void files_push(Arena *arena, Files *files, const DataFile *file) {
    *ARENA_PUSH(arena, files->at, files->count) = *file;
}

static int compare_files(const void *a, const void *b) {
    return strcmp(((const DataFile *)a)->path, ((const DataFile *)b)->path);
}

void files_sort(Files *files) {
    if (files->count == 0)
        return;
    qsort(files->at, files->count, sizeof(DataFile), compare_files);
    size_t kept = 1;
    for (size_t i = 1; i < files->count; i++)
        if (compare_files(&files->at[i], &files->at[kept - 1]) != 0)
            files->at[kept++] = files->at[i];
    files->count = kept;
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
    return kept_descriptors < MOST_KEPT_DESCRIPTORS && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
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
        return remote_read_into(file, offset, size, out, error);
    for (int64_t done = 0; done < size;) {
        ssize_t result = pread(descriptor, (char *)out + done, size - done, offset + done);
        if (result > 0)
            done += result;
        else if (result == 0 || errno != EINTR)
            return file_fail_read(file, result ? -errno : 0, error);
    }
    return true;
}

bool file_load(DataFile *file, Arena *arena, Bytes *content, Error *error) {
    if (!file->object)
        return slurp(file->path, LARGEST_TEXT, arena, content, error) || FAIL_AT(error, "%s", file->path);
    if (file->size > LARGEST_TEXT)
        return REFUSE(error, "%s may be at most %s", file->path, text_size(LARGEST_TEXT).chars);
    uint8_t *bytes = arena_alloc(arena, file->size + 1, 1);
    *content = (Bytes){bytes, file->size};
    return remote_read_into(file, 0, file->size, bytes, error);
}
