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
#include "infeed/store/files.h"

enum { LONGEST_RANGE = 1000000 };

static bool add_matches(const char *pattern, const char *shown, Arena *arena, Paths *paths, Error *error) {
    glob_t found;
    int result = glob(pattern, GLOB_NOSORT | GLOB_BRACE, NULL, &found);
    for (size_t i = 0; result == 0 && i < found.gl_pathc; i++)
        *ARENA_PUSH(arena, paths->at, paths->count) = arena_printf(arena, "%s", found.gl_pathv[i]);
    globfree(&found);
    if (result == 0)
        return true;
    // glob() is silent about a folder that it may not read.
    char *folder = arena_strndup(arena, shown, strcspn(shown, "*?[{")), *slash = strrchr(folder, '/');
    if (slash)
        slash[1] = '\0';
    if (slash && access(folder, R_OK | X_OK) != 0)
        return FAIL(error, ERROR_INVALID, "no file matches %s: %s: %m", shown, folder);
    return FAIL(error, ERROR_INVALID, "no file matches %s", shown);
}

static const char *escape_for_glob(Arena *arena, const char *text) {
    char *escaped = arena_alloc(arena, 2 * strlen(text) + 1, 1);
    for (char *out = escaped; *text; *out++ = *text++)
        if (strchr("*?[]{}\\", *text))
            *out++ = '\\';
    return escaped;
}

static bool expand(Value pattern, Arena *arena, Paths *paths, Error *error) {
    const char *path = value_path(arena, &pattern), *text = pattern.text;
    if (access(path, F_OK) == 0) {
        *ARENA_PUSH(arena, paths->at, paths->count) = path;
        return true;
    }
    // Shards are often written {0000..0146}, and then every one of them must be there.
    for (const char *brace = strchr(text, '{'); brace; brace = strchr(brace + 1, '{')) {
        char first[10], last[10];
        int length = 0;
        if (sscanf(brace, "{%9[0-9]..%9[0-9]}%n", first, last, &length) != 2 || length == 0)
            continue;
        long from = strtol(first, NULL, 10), to = strtol(last, NULL, 10);
        if (to < from || to - from > LONGEST_RANGE)
            return FAIL(error, ERROR_INVALID, "the range in %s must go up, by at most %d", text,
                        LONGEST_RANGE);
        for (long number = from; number <= to; number++) {
            pattern.text = arena_printf(arena, "%.*s%0*ld%s", (int)(brace - text), text, (int)strlen(first),
                                        number, brace + length);
            if (!expand(pattern, arena, paths, error))
                return false;
        }
        return true;
    }
    if (pattern.place.folder)
        pattern.place.folder = escape_for_glob(arena, pattern.place.folder);
    return add_matches(value_path(arena, &pattern), path, arena, paths, error);
}

bool files_expand(const Value *patterns, Arena *arena, Paths *paths, Error *error) {
    for (size_t i = 0; i < value_length(patterns) || i == 0; i++) {
        const Value *pattern = value_length(patterns) ? value_at(patterns, i) : patterns;
        if (!pattern->text[0])
            return FAIL(error, ERROR_INVALID, "path must be a path, a glob or a list of them, not %s",
                        value_describe(arena, pattern));
        if (!expand(*pattern, arena, paths, error))
            return false;
    }
    return true;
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
            ok = FAIL(error, ERROR_INVALID, "%s is a symbolic link to nothing; mend or remove it",
                      entry->fts_path);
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
        return FAIL(error, ERROR_INVALID, "%s: %m", path);
    *ARENA_PUSH(arena, files->at, files->count) =
        (DataFile){path, status.st_size, clock_timespec_ns(status.st_mtim), -1};
    return S_ISREG(status.st_mode) || FAIL(error, ERROR_INVALID, "%s is not a file", path);
}

bool files_find(const Value *patterns, Arena *arena, Files *files, Error *error) {
    Paths paths = {0};
    if (!files_expand(patterns, arena, &paths, error))
        return false;
    for (size_t i = 0; i < paths.count; i++)
        if (!files_walk(paths.at[i], arena, files, error))
            return false;
    files_sort(files);
    return files->count > 0 ||
           FAIL(error, ERROR_INVALID, "%s holds no file", value_path(arena, value_at(patterns, 0)));
}
