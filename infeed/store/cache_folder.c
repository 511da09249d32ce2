#include "infeed/store/cache_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

// Only subfolders with this prefix are counted or removed, whatever else the folder holds.
#define ENTRY_PREFIX "dataset-"

const char *cache_default_folder(Arena *arena) {
    const char *service = getenv("CACHE_DIRECTORY"), *user = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (service && *service) // a unit may have several
        return arena_strndup(arena, service, strcspn(service, ":"));
    return user && *user ? arena_printf(arena, "%s/infeedd", user)
                         : arena_printf(arena, "%s/.cache/infeedd", home ? home : "");
}

// Returns the errno of the first folder that could not be made, or 0.
static int make_folders(char *path) {
    int cause = 0;
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(path, 0700) != 0 && errno != EEXIST && !cause)
            cause = errno;
        *slash = '/';
    }
    return cause;
}

void cache_open(CacheEntry *entry, const CacheOptions *options, uint64_t key, Arena *arena) {
    char *path = arena_printf(arena, "%s/" ENTRY_PREFIX "%016" PRIx64 "/", options->folder, key);
    *entry = (CacheEntry){*options, path, .mutex = PTHREAD_MUTEX_INITIALIZER};
    for (;;) {
        int cause = make_folders(path);
        struct stat status;
        entry->lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (entry->lock < 0) {
            errno = cause ? cause : errno;
            error_format(&entry->failure, ERROR_IO, "cannot use the cache_folder %s: %m", options->folder);
            return;
        }
        flock(entry->lock, LOCK_SH);
        futimens(entry->lock, NULL);
        if (fstat(entry->lock, &status) != 0 || status.st_nlink > 0)
            return;
        close(entry->lock); // another daemon evicted it meanwhile
    }
}

void cache_close(CacheEntry *entry) {
    if (entry->path && entry->lock >= 0)
        close(entry->lock);
    entry->path = NULL;
}

typedef struct {
    uint64_t key;
    size_t number;
} Wanted;

static int compare_keys(const void *left, const void *right) {
    const Wanted *a = left, *b = right;
    return (a->key > b->key) - (a->key < b->key);
}

static void adopt_from(const CacheEntry *entry, const char *other, const Wanted *wanted, size_t count) {
    char from[PATH_MAX], to[PATH_MAX];
    snprintf(from, sizeof from, "%s/%s/" CACHE_COPY_KEYS, entry->options.folder, other);
    FILE *keys = fopen(from, "rbe");
    if (!keys)
        return;
    for (Wanted theirs = {0}; fread(&theirs.key, sizeof theirs.key, 1, keys) == 1; theirs.number++) {
        const Wanted *ours = bsearch(&theirs, wanted, count, sizeof *wanted, compare_keys);
        if (!ours)
            continue;
        snprintf(from, sizeof from, "%s/%s/" CACHE_COPY_NAME, entry->options.folder, other, theirs.number);
        snprintf(to, sizeof to, CACHE_COPY_NAME, ours->number);
        if (linkat(AT_FDCWD, from, entry->lock, to, 0) != 0)
            continue; // it is there already, or will be unpacked
    }
    fclose(keys);
}

void cache_adopt_copies(const CacheEntry *entry, const uint64_t *keys, size_t count) {
    DIR *cache = entry->lock >= 0 ? opendir(entry->options.folder) : NULL;
    if (!cache)
        return;
    Arena arena = {0};
    Wanted *wanted = arena_alloc(&arena, count, sizeof *wanted);
    for (size_t i = 0; i < count; i++)
        wanted[i] = (Wanted){keys[i], i};
    qsort(wanted, count, sizeof *wanted, compare_keys);
    for (struct dirent *name; (name = readdir(cache));)
        if (text_starts_with(name->d_name, ENTRY_PREFIX))
            adopt_from(entry, name->d_name, wanted, count);
    arena_destroy(&arena);
    closedir(cache);
}

// An unfinished file is locked before its first byte is written, for as long as its writer lives.
static bool is_abandoned(DIR *entry, const char *name, const struct stat *status) {
    if (!text_starts_with(name, CACHE_UNFINISHED_PREFIX) || status->st_size == 0)
        return false;
    int descriptor = openat(dirfd(entry), name, O_RDWR | O_CLOEXEC);
    bool is_free = descriptor >= 0 && flock(descriptor, LOCK_EX | LOCK_NB) == 0;
    if (descriptor >= 0)
        close(descriptor);
    return is_free;
}

// Removes an entry's abandoned, unfinished files, and on request its other files. Returns the size of those
// others.
static int64_t sweep(DIR *entry, bool remove) {
    int64_t total = 0;
    struct stat status;
    rewinddir(entry);
    for (struct dirent *file; (file = readdir(entry));) {
        if (fstatat(dirfd(entry), file->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISREG(status.st_mode))
            continue;
        if (is_abandoned(entry, file->d_name, &status))
            unlinkat(dirfd(entry), file->d_name, 0);
        else if (!remove) // entries share copies
            total += status.st_size / max64((int64_t)status.st_nlink, 1);
        else if (unlinkat(dirfd(entry), file->d_name, 0) == 0 && status.st_nlink <= 1)
            total += status.st_size;
    }
    return total;
}

// Returns the cache's size. With `evict`, removes the oldest entry that nobody uses, and leaves that out.
static int64_t survey(const char *folder, bool evict) {
    DIR *cache = opendir(folder), *oldest = NULL;
    char oldest_name[sizeof((struct dirent){0}).d_name];
    int64_t total = 0, oldest_ns = INT64_MAX;
    struct stat status;
    for (struct dirent *name; cache && (name = readdir(cache));) {
        int descriptor =
            text_starts_with(name->d_name, ENTRY_PREFIX)
                ? openat(dirfd(cache), name->d_name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                : -1;
        DIR *entry = descriptor < 0 ? NULL : fdopendir(descriptor), *spare = entry;
        total += entry ? sweep(entry, false) : 0;
        if (entry && evict && fstat(descriptor, &status) == 0 &&
            clock_timespec_ns(status.st_mtim) < oldest_ns && flock(descriptor, LOCK_EX | LOCK_NB) == 0) {
            spare = oldest;
            oldest = entry;
            oldest_ns = clock_timespec_ns(status.st_mtim);
            snprintf(oldest_name, sizeof oldest_name, "%s", name->d_name);
        }
        if (spare)
            closedir(spare);
    }
    if (oldest) {
        total -= sweep(oldest, true);
        total = unlinkat(dirfd(cache), oldest_name, AT_REMOVEDIR) == 0 ? total : -1;
        closedir(oldest);
    }
    if (cache)
        closedir(cache);
    return evict && !oldest ? -1 : total;
}

// Half of what is free, since others write too. Some file systems give no figures.
static int64_t disk_room(const CacheEntry *entry) {
    struct statvfs disk;
    return fstatvfs(entry->lock, &disk) == 0 && disk.f_blocks > 0
               ? size_multiply((int64_t)disk.f_bavail, (int64_t)disk.f_frsize) / 2
               : SIZE_SATURATED;
}

bool cache_take_room(CacheEntry *entry, int64_t size, Error *error) {
    const CacheOptions *options = &entry->options;
    pthread_mutex_lock(&entry->mutex);
    // Other daemons may be writing too, so the folder and the disk are measured again every so often.
    for (int64_t used, round = 0; entry->room < size && (used = survey(options->folder, round > 0)) >= 0;
         round++)
        entry->room = min64(min64(options->limit - used, disk_room(entry)), size + options->limit / 16);
    bool fits = entry->room >= size;
    entry->room -= fits ? size : 0;
    pthread_mutex_unlock(&entry->mutex);
    if (!fits && disk_room(entry) < size)
        return FAIL(error, ERROR_IO, "the disk of the cache_folder %s is full", options->folder);
    return fits || FAIL(error, ERROR_IO, "%s has no room within the cache_folder_limit of %s; raise it",
                        options->folder, text_size(options->limit).chars);
}
