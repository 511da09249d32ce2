// From what the user wrote to a list of files.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/xalloc.h"
#include "infeed/store/listing.h"

enum { MAX_NAMES = 1000000, STATS_AT_ONCE = 256 };

static bool add_matches(const char *pattern, const char *shown, Arena *arena, Paths *paths, Error *error) {
    glob_t found;
    int result = glob(pattern, GLOB_NOSORT | GLOB_BRACE, NULL, &found);
    for (size_t i = 0; result == 0 && i < found.gl_pathc; i++)
        *ARENA_PUSH(arena, paths->at, paths->count) = arena_strdup(arena, found.gl_pathv[i]);
    globfree(&found);
    if (result == 0)
        return true;
    // glob() is silent about a folder that it may not read.
    char *folder = arena_strndup(arena, shown, strcspn(shown, "*?[{")), *slash = strrchr(folder, '/');
    if (slash)
        slash[1] = '\0';
    if (slash && access(folder, R_OK | X_OK) != 0)
        return REFUSE(error, "no file matches %s: %s: %m", shown, folder);
    return REFUSE(error, "no file matches %s", shown);
}

static const char *escape_for_glob(Arena *arena, const char *text) {
    char *escaped = arena_alloc(arena, 2 * strlen(text) + 1, 1);
    for (char *out = escaped; *text; *out++ = *text++)
        if (strchr("*?[]{}\\", *text))
            *out++ = '\\';
    return escaped;
}

static bool add_names(const char *text, Arena *arena, Paths *names, Error *error);

static bool add_with(const char *text, const char *brace, const char *choice, Arena *arena, Paths *names,
                     Error *error) {
    return add_names(
        arena_printf(arena, "%.*s%s%s", (int)(brace - text), text, choice, strchr(brace, '}') + 1), arena,
        names, error);
}

// Shards are often written {0000..0146}, and then every one of them must be there. glob() does {a,b} on a
// disk.
static bool add_names(const char *text, Arena *arena, Paths *names, Error *error) {
    for (const char *brace = strchr(text, '{'); brace; brace = strchr(brace + 1, '{')) {
        char first[10], last[10];
        int length = 0;
        if (sscanf(brace, "{%9[0-9]..%9[0-9]}%n", first, last, &length) == 2 && length > 0) {
            long from = strtol(first, NULL, 10), to = strtol(last, NULL, 10);
            bool ok = (to >= from && to - from < MAX_NAMES) ||
                      REFUSE(error, "the range %.*s must go up, by less than %d", length, brace, MAX_NAMES);
            for (long number = from; ok && number <= to; number++)
                ok = add_with(text, brace, arena_printf(arena, "%0*ld", (int)strlen(first), number), arena,
                              names, error);
            return ok;
        }
        size_t size = strcspn(brace + 1, "{}");
        if (text_is_url(text) && brace[1 + size] == '}' && memchr(brace, ',', size + 1)) {
            bool ok = true;
            for (char *choices = arena_strndup(arena, brace + 1, size); ok && choices;)
                ok = add_with(text, brace, strsep(&choices, ","), arena, names, error);
            return ok;
        }
    }
    *ARENA_PUSH(arena, names->at, names->count) = text;
    return names->count <= MAX_NAMES || REFUSE(error, "the braces stand for more than %d names", MAX_NAMES);
}

static bool add_on_disk(Value pattern, Arena *arena, Paths *paths, Error *error) {
    const char *path = value_path(arena, &pattern);
    if (text_is_url(path))
        return REFUSE(error,
                      "only formats with many samples in a file can have URLs, and then in all their paths; "
                      "pack the files as TFRecords or tar files");
    if (access(path, F_OK) == 0) {
        *ARENA_PUSH(arena, paths->at, paths->count) = path;
        return true;
    }
    if (pattern.place.folder)
        pattern.place.folder = escape_for_glob(arena, pattern.place.folder);
    return add_matches(value_path(arena, &pattern), path, arena, paths, error);
}

static bool expand(const Value *patterns, bool are_urls, Arena *arena, Paths *paths, Error *error) {
    for (size_t i = 0; i < value_length(patterns) || i == 0; i++) {
        Value pattern = *(value_length(patterns) ? value_at(patterns, i) : patterns);
        if (!pattern.text[0] || strlen(pattern.text) >= PATH_MAX)
            return REFUSE(error, "path must be a path, a glob or a list of them, not %s",
                          value_describe(arena, &pattern));
        Paths names = {0};
        if (!are_urls && access(value_path(arena, &pattern), F_OK) == 0)
            *ARENA_PUSH(arena, names.at, names.count) = pattern.text;
        else if (!add_names(pattern.text, arena, are_urls ? paths : &names, error))
            return false;
        for (size_t name = 0; name < names.count; name++) {
            pattern.text = names.at[name];
            if (!add_on_disk(pattern, arena, paths, error))
                return false;
        }
    }
    return true;
}

bool files_expand(const Value *patterns, Arena *arena, Paths *paths, Error *error) {
    return expand(patterns, false, arena, paths, error);
}

bool files_is_hidden(const char *name) {
    return name[0] == '.' || strcmp(name, "__MACOSX") == 0;
}

static DataFile describe(const char *path, const struct stat *status, uint64_t *inodes_hash) {
    *inodes_hash += files_hash_inode(status);
    return (DataFile){.path = path,
                      .size = status->st_size,
                      .modified_ns = clock_timespec_ns(status->st_mtim),
                      .kept_descriptor = -1};
}

// fts(3) would hold some 300 bytes for each entry of a folder, and one folder may have millions.
typedef struct {
    Arena *arena;
    Files found; // on the heap, since an arena would keep each array that it outgrew
    char path[PATH_MAX + NAME_MAX + 2];
    Error *error;
    ProgressBar bar;
} Walk;

typedef struct Ancestor {
    struct stat status;
    const struct Ancestor *parent;
} Ancestor;

static bool fail_listing(const Walk *walk) {
    return FAIL(walk->error, ERROR_IO, "cannot list %s: %m", walk->path);
}

static bool add_found(Walk *walk, const struct stat *status) {
    Files *found = &walk->found;
    if ((found->count & (found->count - 1)) == 0) {
        DataFile *larger = reallocarray(found->at, found->count ? 2 * found->count : 1, sizeof *larger);
        if (!larger)
            return FAIL_NO_MEMORY(walk->error);
        found->at = larger;
    }
    found->at[found->count++] = describe(arena_strdup(walk->arena, walk->path), status, &found->inodes_hash);
    progress_add(&walk->bar, 1);
    return true;
}

static bool visit(Walk *walk, int folder, const char *name, const Ancestor *parent);

static bool visit_entries(Walk *walk, const Ancestor *self) {
    DIR *folder = opendir(walk->path); // which refuses a path of PATH_MAX, so that any name fits after it
    if (!folder)
        return fail_listing(walk);
    size_t length = strlen(walk->path), stem = length - (walk->path[length - 1] == '/');
    bool ok = true;
    for (struct dirent *entry; ok && (errno = 0, entry = readdir(folder));) {
        snprintf(walk->path + stem, sizeof walk->path - stem, "/%s", entry->d_name);
        ok = files_is_hidden(entry->d_name) || visit(walk, dirfd(folder), entry->d_name, self);
    }
    walk->path[length] = '\0';
    ok = ok && (errno == 0 || fail_listing(walk));
    closedir(folder);
    return ok;
}

static bool visit(Walk *walk, int folder, const char *name, const Ancestor *parent) {
    Ancestor self = {.parent = parent};
    if (fstatat(folder, name, &self.status, 0) != 0) {
        // Skipping it would shift every later id without a word.
        if (fstatat(folder, name, &self.status, AT_SYMLINK_NOFOLLOW) == 0)
            return REFUSE(walk->error, "%s is a symbolic link to nothing; mend or remove it", walk->path);
        return fail_listing(walk);
    }
    if (!S_ISDIR(self.status.st_mode))
        return !S_ISREG(self.status.st_mode) || add_found(walk, &self.status);
    for (; parent; parent = parent->parent)
        if (parent->status.st_ino == self.status.st_ino && parent->status.st_dev == self.status.st_dev)
            return true; // a link back up
    return visit_entries(walk, &self);
}

bool files_walk(const Paths *roots, Arena *arena, Files *files, Error *error) {
    Walk walk = {.arena = arena, .error = error};
    progress_begin(&walk.bar, "listing files", 0);
    bool ok = true;
    for (size_t i = 0; ok && i < roots->count; i++) {
        snprintf(walk.path, sizeof walk.path, "%s", roots->at[i]);
        ok = visit(&walk, AT_FDCWD, roots->at[i], NULL);
    }
    progress_end(&walk.bar);
    *files = walk.found;
    files->at = arena_alloc(arena, files->count, sizeof(DataFile));
    if (files->count > 0)
        memcpy(files->at, walk.found.at, files->count * sizeof(DataFile));
    free(walk.found.at);
    return ok;
}

bool files_stat(const char *path, DataFile *file, uint64_t *inodes_hash, Error *error) {
    struct stat status;
    if (stat(path, &status) != 0)
        return REFUSE(error, "%s: %m", path);
    *file = describe(path, &status, inodes_hash);
    return S_ISREG(status.st_mode) ||
           REFUSE(error, "%s is not a file%s", path,
                  S_ISDIR(status.st_mode) ? " but a folder; name the file in it" : "");
}

bool files_stat_if_there(DataFile *file, uint64_t *inodes_hash, Error *error) {
    struct stat status;
    if (stat(file->path, &status) != 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG ||
               FAIL(error, ERROR_IO, "cannot read %s: %m", file->path);
    if (S_ISREG(status.st_mode))
        *file = describe(file->path, &status, inodes_hash);
    return true;
}

typedef struct {
    Files *files;
    _Atomic uint64_t inodes_hash;
    ProgressBar bar;
} Stats;

static bool stat_some(void *untyped, size_t number, Error *error) {
    Stats *stats = untyped;
    size_t first = number * STATS_AT_ONCE,
           count = min64(STATS_AT_ONCE, (int64_t)(stats->files->count - first));
    uint64_t inodes_hash = 0;
    for (DataFile *file = stats->files->at + first; file < stats->files->at + first + count; file++)
        if (!files_stat_if_there(file, &inodes_hash, error))
            return false;
    stats->inodes_hash += inodes_hash;
    progress_add(&stats->bar, count);
    return true;
}

bool files_stat_named(Files *files, Error *error) {
    for (DataFile *file = files->at; file < files->at + files->count; file++)
        *file = (DataFile){file->path, .modified_ns = FILE_IS_MISSING, .kept_descriptor = -1};
    Stats stats = {files};
    progress_begin(&stats.bar, "listing files", files->count);
    bool ok = parallel_each(ceil_div((int64_t)files->count, STATS_AT_ONCE), stat_some, &stats, error);
    progress_end(&stats.bar);
    files->inodes_hash = stats.inodes_hash;
    return ok;
}

const char *files_resolve_folder(const char *path, const char *key, Arena *arena, Error *error) {
    char real[PATH_MAX];
    struct stat status;
    if (text_is_url(path))
        error_format(error, ERROR_INVALID,
                     "%s cannot be a URL in this format; mount the bucket, or pack the data as TFRecords",
                     key);
    else if (!realpath(path, real) || stat(real, &status) != 0)
        error_format(error, ERROR_INVALID, "%s: %s: %m", key, path);
    else if (!S_ISDIR(status.st_mode))
        error_format(error, ERROR_INVALID, "%s must be a folder, and %s is not one", key, path);
    else
        return arena_strdup(arena, real);
    return NULL;
}

bool files_add(const char *path, Arena *arena, Files *files, Error *error) {
    DataFile file;
    if (!files_stat(path, &file, &files->inodes_hash, error))
        return false;
    files_push(arena, files, &file);
    return true;
}

bool files_add_beside(const DataFile *neighbour, const char *name, Arena *arena, Files *files, Error *error) {
    const char *path = arena_printf(arena, "%.*s%s", (int)(basename(neighbour->path) - neighbour->path),
                                    neighbour->path, name);
    Remote *remote = neighbour->object ? neighbour->object->remote : NULL;
    return remote ? remote->find(remote, &(Paths){&path, 1}, files, error)
                  : files_add(path, arena, files, error);
}

// img2dataset writes 00000.parquet and 00000_stats.json beside 00000.tar or 00000.tfrecord. An empty file
// stays, since every format accepts it and saved states count it.
static bool is_shard_report(const DataFile *file, const Files *sorted) {
    static const char *const reports[] = {".parquet", "_stats.json"}, *const shards[] = {".tar", ".tfrecord"};
    for (size_t report = 0; report < COUNT_OF(reports) && file->size > 0; report++) {
        int stem = (int)strlen(file->path) - (int)strlen(reports[report]);
        for (size_t i = 0;
             i < COUNT_OF(shards) && stem > 0 && strcmp(file->path + stem, reports[report]) == 0; i++) {
            char shard[PATH_MAX];
            snprintf(shard, sizeof shard, "%.*s%s", stem, file->path, shards[i]);
            if (files_look_up(sorted, shard))
                return true;
        }
    }
    return false;
}

// A report sorts on either side of its shard, so all are found before any is dropped.
static void drop_shard_reports(Files *sorted) {
    bool *is_report = xalloc(sorted->count + 1);
    for (size_t i = 0; i < sorted->count; i++)
        is_report[i] = is_shard_report(&sorted->at[i], sorted);
    size_t kept = 0;
    for (size_t i = 0; i < sorted->count; i++)
        if (!is_report[i])
            sorted->at[kept++] = sorted->at[i];
    sorted->count = kept;
    free(is_report);
}

bool files_find_all(const Value *patterns, Remote *remote, Arena *arena, Files *files, Error *error) {
    Paths paths = {0};
    bool are_urls = value_length(patterns) > 0 && text_is_url(value_at(patterns, 0)->text);
    if (!expand(patterns, are_urls, arena, &paths, error) ||
        (are_urls && !remote->find(remote, &paths, files, error)))
        return false;
    if (!are_urls && !files_walk(&paths, arena, files, error))
        return false;
    const char *repeated = files_sort(files);
    if (repeated)
        log_warning("`path` names %s more than once, but a file is counted only once; to draw some data more "
                    "often, give it a weight in a source with `format: mixture`",
                    repeated);
    return files->count > 0 || REFUSE(error, "%s holds no file", value_path(arena, value_at(patterns, 0)));
}

bool files_find(const Value *patterns, Remote *remote, Arena *arena, Files *files, Error *error) {
    if (!files_find_all(patterns, remote, arena, files, error))
        return false;
    drop_shard_reports(files);
    return true;
}
