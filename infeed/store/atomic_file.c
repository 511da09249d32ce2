#include "infeed/store/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

bool atomic_file_open(AtomicFile *atomic_file, CacheEntry *entry, const char *path, Error *error) {
    *atomic_file = (AtomicFile){.entry = entry, .path = path};
    if (entry && entry->lock < 0) {
        *error = entry->failure;
        return false;
    }
    const char *name = basename(path);
    if (asprintf(&atomic_file->temporary, "%.*s" CACHE_UNFINISHED_PREFIX "XXXXXX", (int)(name - path), path) <
        0) {
        atomic_file->temporary = NULL;
        return FAIL_NO_MEMORY(error);
    }
    int descriptor = mkostemp(atomic_file->temporary, O_CLOEXEC);
    if (descriptor >= 0) {
        fchmod(descriptor, 0644);
        flock(descriptor, LOCK_EX);
        atomic_file->file = fdopen(descriptor, "wb");
    }
    return atomic_file->file || FAIL(error, ERROR_IO, "cannot write %s: %m", path);
}

bool atomic_file_write(AtomicFile *atomic_file, const void *bytes, size_t size, Error *error) {
    if (atomic_file->entry && !cache_take_room(atomic_file->entry, (int64_t)size, error))
        return false;
    return size == 0 || fwrite(bytes, 1, size, atomic_file->file) == size ||
           FAIL(error, ERROR_IO, "cannot write %s: %m", atomic_file->path);
}

bool atomic_file_reserve(AtomicFile *atomic_file, int64_t offset, int64_t size, Error *error) {
    return cache_take_room(atomic_file->entry, size, error) &&
           ((errno = posix_fallocate(fileno(atomic_file->file), offset, size)) == 0 ||
            FAIL(error, ERROR_IO, "cannot write %s: %m", atomic_file->path));
}

bool atomic_file_publish(AtomicFile *atomic_file, Error *error) {
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = ATOMIC_FILE_SEAL_SECONDS}};
    if (fflush(atomic_file->file) == 0 &&
        (!atomic_file->is_copy || futimens(fileno(atomic_file->file), times) == 0) &&
        fdatasync(fileno(atomic_file->file)) == 0 &&
        (atomic_file->is_copy ? link(atomic_file->temporary, atomic_file->path) == 0 || errno == EEXIST
                              : rename(atomic_file->temporary, atomic_file->path) == 0))
        return true;
    return FAIL(error, ERROR_IO, "cannot write %s: %m", atomic_file->path);
}

void atomic_file_close(AtomicFile *atomic_file) {
    if (atomic_file->file) {
        fclose(atomic_file->file);
        unlink(atomic_file->temporary);
    }
    free(atomic_file->temporary);
    *atomic_file = (AtomicFile){0};
}
