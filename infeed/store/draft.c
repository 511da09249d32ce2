#include "infeed/store/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

bool draft_open(Draft *draft, CacheEntry *entry, const char *path, Error *error) {
    *draft = (Draft){.entry = entry, .path = path};
    if (entry && entry->lock < 0) {
        *error = entry->failure;
        return false;
    }
    const char *name = basename(path);
    if (asprintf(&draft->temporary, "%.*s" CACHE_DRAFT_PREFIX "XXXXXX", (int)(name - path), path) < 0) {
        draft->temporary = NULL;
        return FAIL_NO_MEMORY(error);
    }
    int descriptor = mkostemp(draft->temporary, O_CLOEXEC);
    if (descriptor >= 0) {
        fchmod(descriptor, 0644);
        flock(descriptor, LOCK_EX);
        draft->file = fdopen(descriptor, "wb");
    }
    return draft->file || FAIL(error, ERROR_IO, "cannot write %s: %m", path);
}

bool draft_write(Draft *draft, const void *bytes, size_t size, Error *error) {
    if (draft->entry && !cache_take_room(draft->entry, (int64_t)size, error))
        return false;
    return size == 0 || fwrite(bytes, 1, size, draft->file) == size ||
           FAIL(error, ERROR_IO, "cannot write %s: %m", draft->path);
}

bool draft_reserve(Draft *draft, int64_t offset, int64_t size, Error *error) {
    return cache_take_room(draft->entry, size, error) &&
           ((errno = posix_fallocate(fileno(draft->file), offset, size)) == 0 ||
            FAIL(error, ERROR_IO, "cannot write %s: %m", draft->path));
}

bool draft_publish(Draft *draft, Error *error) {
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = DRAFT_SEAL_SECONDS}};
    if (fflush(draft->file) == 0 && (!draft->is_copy || futimens(fileno(draft->file), times) == 0) &&
        fdatasync(fileno(draft->file)) == 0 &&
        (draft->is_copy ? link(draft->temporary, draft->path) == 0 || errno == EEXIST
                        : rename(draft->temporary, draft->path) == 0))
        return true;
    return FAIL(error, ERROR_IO, "cannot write %s: %m", draft->path);
}

void draft_close(Draft *draft) {
    if (draft->file) {
        fclose(draft->file);
        unlink(draft->temporary);
    }
    free(draft->temporary);
    *draft = (Draft){0};
}
