// One file for each feature, paired by what the * in their patterns matched. The dataset's files are
// listed sample by sample.
#include <stdlib.h>
#include <string.h>

#include "infeed/dataset/dataset.h"
#include "infeed/store/lines.h"
#include "infeed/store/listing.h"

typedef struct {
    const Value *patterns;
    const char *keys;
} Params;

static const Arg args[] = {
    ARG(Params, patterns, ARG_VALUE,
        "a mapping from each feature to a path with one *, as in {image: images/*.jpg}"),
    ARG(Params, keys, ARG_PATH,
        "a text file that lists the samples, with what * stands for on each line; by default, every match",
        .optional = true),
    {0},
};

static const Value *patterns_of(const Dataset *dataset) {
    return ((const Params *)dataset->params)->patterns;
}

static const char *path_for(Arena *arena, Value pattern, const char *key) {
    const char *star = strchr(pattern.text, '*');
    pattern.text = arena_printf(arena, "%.*s%s%s", (int)(star - pattern.text), pattern.text, key, star + 1);
    return value_path(arena, &pattern);
}

static bool add_matched_keys(Arena *arena, const Value *pattern, Paths *keys, Error *error) {
    Paths matches = {0};
    size_t after = strlen(strchr(pattern->text, '*') + 1),
           before = strlen(value_path(arena, pattern)) - after - 1;
    if (!files_expand(pattern, arena, &matches, error))
        return false;
    for (size_t i = 0; i < matches.count; i++)
        *ARENA_PUSH(arena, keys->at, keys->count) =
            arena_strndup(arena, matches.at[i] + before, strlen(matches.at[i]) - before - after);
    return true;
}

static bool list_keys(Dataset *dataset, Arena *arena, Paths *keys, Error *error) {
    const Params *params = dataset->params;
    const Value *patterns = params->patterns;
    if (patterns->kind != VALUE_MAP || patterns->count == 0 || patterns->count > RECORD_MAX_PARTS)
        return REFUSE(error, "patterns must map 1 to %d features to paths, as in {image: images/*.jpg}",
                      RECORD_MAX_PARTS);
    for (size_t i = 0; i < patterns->count; i++) {
        const char *text = patterns->items[i].value->text, *star = strchr(text, '*');
        if (patterns->items[i].value->kind != VALUE_SCALAR)
            return REFUSE(error, "the pattern of \"%s\" must be one path, not %s",
                          patterns->items[i].key->text,
                          value_describe(dataset->arena, patterns->items[i].value));
        if (!star || strchr(star + 1, '*') || strpbrk(text, "?[{\\"))
            return REFUSE(error, "the pattern \"%s\" needs exactly one *, and no other wildcard", text);
        if (!params->keys && !add_matched_keys(arena, patterns->items[i].value, keys, error))
            return false;
    }
    if (params->keys && !lines_read(params->keys, arena, keys, error))
        return false;
    size_t count = keys->count;
    paths_sort(keys);
    keys->count = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_repeat = keys->count > 0 && strcmp(keys->at[i], keys->at[keys->count - 1]) == 0;
        if (is_repeat && params->keys)
            return REFUSE(error, "%s names \"%s\" twice", params->keys, keys->at[i]);
        if (!is_repeat && (keys->at[i][0] || !params->keys))
            keys->at[keys->count++] = keys->at[i];
    }
    return true;
}

// Only what is kept goes into the dataset's arena, in arrays of the right size.
static bool list_files(Dataset *dataset, Arena *temporary, Paths *keys, Error *error) {
    const Value *patterns = patterns_of(dataset);
    Files *files = &dataset->files;
    Paths found = {0};
    if (!list_keys(dataset, temporary, &found, error))
        return false;
    *keys = (Paths){arena_alloc(dataset->arena, found.count, sizeof *keys->at), found.count};
    files->at = arena_alloc(dataset->arena, found.count * patterns->count, sizeof(DataFile));
    for (size_t key = 0; key < keys->count; key++) {
        keys->at[key] = arena_strdup(dataset->arena, found.at[key]);
        for (const ValueItem *item = patterns->items; item < patterns->items + patterns->count; item++) {
            const char *path = arena_strdup(dataset->arena, path_for(temporary, *item->value, keys->at[key]));
            if (!files_stat(path, &files->at[files->count], &files->inodes_hash, error))
                return FAIL_AT(error, "the sample \"%s\" has no %s%s", keys->at[key], item->key->text,
                               ((const Params *)dataset->params)->keys
                                   ? ""
                                   : " (`keys: FILE` picks the samples to use)");
            files->count++;
        }
    }
    return true;
}

static bool open_files(Dataset *dataset, Error *error) {
    const Value *patterns = patterns_of(dataset);
    Paths *keys = dataset->state = ARENA_NEW(dataset->arena, Paths);
    Arena temporary = {0};
    bool ok = list_files(dataset, &temporary, keys, error);
    arena_destroy(&temporary);
    if (!ok)
        return false;
    for (size_t i = 0; i < patterns->count; i++)
        dataset->labels_hash = text_hash(patterns->items[i].key->text, dataset->labels_hash);
    if (keys->count > 0) // shows how much of a name the `*` matched
        dataset->labels_hash = text_hash(keys->at[0], dataset->labels_hash);
    dataset->sample_count = keys->count;
    return true;
}

static void locate(const Dataset *dataset, Record *record) {
    const Value *patterns = patterns_of(dataset);
    DataFile *files = dataset->files.at + record->id * patterns->count;
    const char *key = ((const Paths *)dataset->state)->at[record->id];
    record->key = text_bytes(key);
    record->file = files;
    for (size_t i = 0; i < patterns->count; i++)
        record_add_part(record, &files[i], 0,
                        record_wants(record, patterns->items[i].key->text) ? files[i].size : 0);
}

static bool feature(const Dataset *dataset, const Record *record, const char *name, Sample *sample,
                    Scratch *scratch, Error *error) {
    const ValueItem *item = value_find(patterns_of(dataset), name);
    if (!item)
        return strcmp(name, "key") == 0 &&
               sample_from_text(sample, (const char *)record->key.data, record->key.size, scratch, error);
    *sample = sample_from_bytes(record_part(record, (int)(item - patterns_of(dataset)->items)));
    return true;
}

static bool feature_name(const Dataset *dataset, const Record *record, int index, Text *name) {
    (void)record;
    const Value *patterns = patterns_of(dataset);
    text_append(name, "%s", (size_t)index < patterns->count ? patterns->items[index].key->text : "key");
    return (size_t)index <= patterns->count;
}

const Format format_files = {
    .name = "files",
    .help = "Files that are paired by name, such as images and masks. The features are the patterns' names, "
            "and key.",
    .args = args,
    .params_size = sizeof(Params),
    .open = open_files,
    .locate = locate,
    .feature = feature,
    .feature_name = feature_name,
};
