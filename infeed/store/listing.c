// From what the user wrote to a list of files.
#include <errno.h>
#include <fts.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "infeed/store/listing.h"
#include "infeed/store/remote/remote.h"

enum { MOST_NAMES = 1000000 };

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
            bool ok = (to >= from && to - from < MOST_NAMES) ||
                      REFUSE(error, "the range %.*s must go up, by less than %d", length, brace, MOST_NAMES);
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
    return names->count <= MOST_NAMES || REFUSE(error, "the braces stand for more than %d names", MOST_NAMES);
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

bool files_walk(const char *folder, Arena *arena, Files *files, Error *error) {
    FTS *walk = fts_open((char *[]){(char *)folder, NULL}, FTS_LOGICAL, NULL);
    if (!walk)
        return FAIL(error, ERROR_IO, "cannot list %s: %m", folder);
    bool ok = true;
    for (FTSENT *entry; ok && (entry = fts_read(walk));) {
        if (entry->fts_level > 0 && files_is_hidden(entry->fts_name)) {
            fts_set(walk, entry, FTS_SKIP);
        } else if (entry->fts_info == FTS_F) {
            *ARENA_PUSH(arena, files->at, files->count) =
                (DataFile){arena_strndup(arena, entry->fts_path, entry->fts_pathlen),
                           entry->fts_statp->st_size, clock_timespec_ns(entry->fts_statp->st_mtim), -1};
        } else if (entry->fts_info == FTS_SLNONE) {
            // Skipping it would shift every later id without a word.
            ok = REFUSE(error, "%s is a symbolic link to nothing; mend or remove it", entry->fts_path);
        } else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS) {
            errno = entry->fts_errno;
            ok = FAIL(error, ERROR_IO, "cannot list %s: %m", entry->fts_path);
        }
    }
    fts_close(walk);
    return ok;
}

bool files_add(const char *path, Arena *arena, Files *files, Error *error) {
    struct stat status;
    if (stat(path, &status) != 0)
        return REFUSE(error, "%s: %m", path);
    *ARENA_PUSH(arena, files->at, files->count) =
        (DataFile){path, status.st_size, clock_timespec_ns(status.st_mtim), -1};
    return S_ISREG(status.st_mode) || REFUSE(error, "%s is not a file", path);
}

bool files_add_beside(const DataFile *neighbour, const char *name, Arena *arena, Files *files, Error *error) {
    const char *path = arena_printf(arena, "%.*s%s", (int)(basename(neighbour->path) - neighbour->path),
                                    neighbour->path, name);
    return neighbour->object ? remote_find(neighbour->object->remote, &(Paths){&path, 1}, files, error)
                             : files_add(path, arena, files, error);
}

bool files_find(const Value *patterns, Remote *remote, Arena *arena, Files *files, Error *error) {
    Paths paths = {0};
    bool are_urls = value_length(patterns) > 0 && text_is_url(value_at(patterns, 0)->text);
    if (!expand(patterns, are_urls, arena, &paths, error) ||
        (are_urls && !remote_find(remote, &paths, files, error)))
        return false;
    for (size_t i = 0; i < paths.count && !are_urls; i++)
        if (!files_walk(paths.at[i], arena, files, error))
            return false;
    files_sort(files);
    return files->count > 0 || REFUSE(error, "%s holds no file", value_path(arena, value_at(patterns, 0)));
}
