#include "infeed/formats/columns/hugging_face.h"

#include <jansson.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "infeed/store/listing.h"
#include "infeed/store/path.h"

// Each finds a split's name as its second group, in a path below the dataset's folder. The first that matches
// counts.
#define USUAL "(train|training|validation|valid|val|dev|test|testing|eval)"
#define SHARD "-[0-9]+-of-[0-9]+(-[0-9a-f]+)?"
static const char *const layouts[] = {
    "(^|/)([^/]+)/data" SHARD "\\.arrow$",            // save_to_disk
    "(^|/)([^/-]+)" SHARD "\\.parquet$",              // push_to_hub
    "(^|/|/partial-)([^/=-]+)/[0-9]{4}\\.parquet$",   // the Hub's own conversion
    "(-)([^/-]*[^/0-9-][^/-]*)(" SHARD ")?\\.arrow$", // the cache of `datasets`
    "(^|[/_. =-])" USUAL "[/_. 0-9-]",
};

static FileSplit split_of(const regex_t *patterns, const char *path, Arena *arena) {
    regmatch_t match[3];
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (regexec(&patterns[i], path, COUNT_OF(match), match, 0) == 0)
            return (FileSplit){arena_strndup(arena, path + match[2].rm_so, match[2].rm_eo - match[2].rm_so),
                               arena_strndup(arena, path, match[2].rm_so)};
    return (FileSplit){NULL, ""};
}

// `datasets` leaves the results of `map` and `filter` beside the data.
static bool is_data(const DataFile *file, const char *extension) {
    const char *name = basename(file->path);
    return path_has_extension(name, extension) &&
           !(text_starts_with(name, "cache-") && strcmp(path_extension(name), ".arrow") == 0);
}

static Paths list_named(const Value *path, Arena *arena) {
    Paths named = {0};
    for (size_t i = 0; i < value_length(path); i++)
        *ARENA_PUSH(arena, named.at, named.count) = value_path(arena, value_at(path, i));
    paths_sort(&named);
    return named;
}

static void keep_data(Files *files, const Paths *named, const char *extension) {
    size_t kept = 0;
    for (size_t i = 0; i < files->count; i++)
        if (is_data(&files->at[i], extension) || paths_contain(named, files->at[i].path))
            files->at[kept++] = files->at[i];
    // Without any, the files may just be named otherwise.
    files->count = kept ? kept : files->count;
}

void hugging_face_keep_data(Files *files, const char *extension) {
    keep_data(files, &(Paths){0}, extension);
}

// With the name of the files' own folder, which may be the split's.
static size_t root_length(const Files *files) {
    size_t length = files_common_prefix(files);
    length -= length > 0;
    while (length > 0 && files->at[0].path[length - 1] != '/')
        length--;
    return length;
}

static bool choose(Files *files, const FileSplit *splits, const char *wanted, Error *error) {
    Text names = {0};
    const FileSplit *first = NULL;
    size_t kept = 0, name_count = 0;
    const char *seen[16];
    for (size_t i = 0; i < files->count; i++) {
        const FileSplit *split = &splits[i];
        size_t known = 0;
        while (split->name && known < name_count && strcmp(seen[known], split->name) != 0)
            known++;
        if (split->name && known == name_count && name_count < COUNT_OF(seen))
            text_list(&names, seen[name_count++] = split->name);
        if (wanted && !(split->name && strcmp(split->name, wanted) == 0))
            continue;
        if (first && split->name && strcmp(first->name, split->name) == 0 &&
            strcmp(first->group, split->group) != 0)
            return REFUSE(error,
                          "the split \"%s\" is here more than once, as in %s and %s; give one's folder",
                          split->name, files->at[kept - 1].path, files->at[i].path);
        first = first || !split->name ? first : split;
        files->at[kept++] = files->at[i];
    }
    if (wanted && kept == 0 && strpbrk(wanted, "[+"))
        return REFUSE(
            error,
            "split takes one name in this format, not \"%s\"; take a part of it with `range`, as in "
            "[0%%, 90%%], and several splits with a glob or a list in `path`",
            wanted);
    if (wanted && kept == 0)
        return name_count
                   ? REFUSE(error, "there is no split \"%s\"; the splits are: %s", wanted, names.chars)
                   : REFUSE(error, "split is given, but names such as %s show none", files->at[0].path);
    files->count = kept;
    return wanted || name_count <= 1 ||
           REFUSE(error,
                  "this folder holds the splits %s; choose one with `split`, or take several with a glob or "
                  "a list",
                  names.chars);
}

FileSplit *hugging_face_splits(const Files *files, bool folder_counts, Arena *arena, Error *error) {
    regex_t patterns[COUNT_OF(layouts)];
    size_t compiled = 0, prefix = files_common_prefix(files), root = root_length(files);
    while (compiled < COUNT_OF(layouts) && regcomp(&patterns[compiled], layouts[compiled], REG_EXTENDED) == 0)
        compiled++;
    bool ok = compiled == COUNT_OF(layouts) || FAIL_NO_MEMORY(error);
    FileSplit *splits = arena_alloc(arena, files->count, sizeof *splits);
    for (size_t i = 0; ok && i < files->count; i++) {
        splits[i] = split_of(patterns, files->at[i].path + prefix, arena);
        if (!splits[i].name && folder_counts)
            splits[i] = split_of(patterns, files->at[i].path + root, arena);
    }
    while (compiled > 0)
        regfree(&patterns[--compiled]);
    return ok ? splits : NULL;
}

// A file called STEM-00003-of-00012, with anything after that.
typedef struct {
    const char *path;
    size_t stem_length;
    uint64_t number, total; // 0 and 0 for any other name
} Shard;

static Shard shard_of(const regex_t *pattern, const char *path) {
    regmatch_t match[3];
    if (regexec(pattern, path, COUNT_OF(match), match, 0) != 0)
        return (Shard){path};
    return (Shard){path, match[0].rm_so, strtoull(path + match[1].rm_so, NULL, 10),
                   strtoull(path + match[2].rm_so, NULL, 10)};
}

static bool have_one_stem(Shard a, Shard b) {
    return a.total && b.total && a.stem_length == b.stem_length && memcmp(a.path, b.path, a.stem_length) == 0;
}

// Saving or uploading again can leave the old shards, and a download can stop midway. The files are sorted.
static bool check_shards(const Files *files, Error *error) {
    regex_t pattern;
    if (regcomp(&pattern, "-([0-9]+)-of-([0-9]+)[^/]*$", REG_EXTENDED) != 0)
        return FAIL_NO_MEMORY(error);
    bool ok = true;
    Shard last = {0};
    for (size_t i = 0, count = 0; ok && i <= files->count; i++, count++) {
        Shard shard = i < files->count ? shard_of(&pattern, files->at[i].path) : (Shard){0};
        if (!have_one_stem(last, shard)) {
            if (count < last.total)
                log_warning("%s is one of %" PRIu64
                            " shards, and only %zu of them can be found; is the download "
                            "unfinished? To take only some, name them with a glob",
                            last.path, last.total, count);
            count = 0;
        } else if (shard.total != last.total || shard.number == last.number) {
            ok = REFUSE(
                error,
                "%s and %s are shards of different sets, so samples could come twice; delete the older "
                "set, or name the files with a glob",
                last.path, shard.path);
        }
        last = shard;
    }
    regfree(&pattern);
    return ok;
}

bool hugging_face_choose_files(Files *files, const Value *path, const char *split, const char *extension,
                               Error *error) {
    Arena arena = {0};
    Paths named = list_named(path, &arena);
    keep_data(files, &named, extension);
    // A folder's own name may look like a glob, as "birds [v2]" does.
    const char *first = files->at[0].path;
    bool is_folder = path->kind == VALUE_SCALAR && !paths_contain(&named, first) &&
                     (!strpbrk(path->text, "*?[{") || text_starts_with(first, named.at[0]));
    bool ok = true;
    if (split || is_folder) {
        const FileSplit *splits = hugging_face_splits(files, split != NULL, &arena, error);
        ok = splits && choose(files, splits, split, error) && (!is_folder || check_shards(files, error));
    }
    arena_destroy(&arena);
    return ok;
}

static const json_t *find_names(json_t *feature) {
    const json_t *found = NULL;
    const char *key, *type = json_string_value(json_object_get(feature, "_type"));
    json_t *inner;
    if (type && strcmp(type, "ClassLabel") == 0)
        return json_object_get(feature, "names");
    if (json_is_array(feature))
        return find_names(json_array_get(feature, 0));
    json_object_foreach(feature, key, inner) {
        const json_t *names = find_names(inner);
        found = names && (!found || strcmp(key, "label") == 0) ? names : found;
    }
    return found;
}

Paths hugging_face_classes(Bytes features, Arena *arena) {
    json_t *root = features.size ? json_loadb((const char *)features.data, features.size, 0, NULL) : NULL;
    const json_t *names = find_names(root);
    Paths classes = {0};
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        *ARENA_PUSH(arena, classes.at, classes.count) = arena_strdup(arena, name ? name : "");
    }
    json_decref(root);
    return classes;
}
