// A folder that TensorFlow Datasets has prepared. Once its shards are found and checked, their own format
// reads them.
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "infeed/guess.h"
#include "infeed/index.h"
#include "infeed/store/lines.h"
#include "infeed/store/listing.h"

typedef struct {
    const Value *path;
    const char *split;
} Params;

static const Arg args[] = {
    ARG(Params, path, ARG_VALUE, "the folder with " TFDS_INFO_NAME ", or one above it"),
    ARG(Params, split, ARG_TEXT, "such as train, or train[:90%]", .fallback = "train"),
    {0},
};

static const char *text_in(const json_t *object, const char *key, const char *fallback) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : fallback;
}

static DataFile *find_info(Dataset *dataset, Error *error) {
    Files all = {0};
    if (!files_find(((const Params *)dataset->params)->path, dataset->remote, dataset->arena, &all, error))
        return NULL;
    DataFile *found = NULL;
    for (DataFile *file = all.at; file < all.at + all.count; file++) {
        if (strcmp(basename(file->path), TFDS_INFO_NAME) != 0)
            continue;
        if (found) {
            error_format(error, ERROR_INVALID,
                         "there are several datasets here, such as %s and %s; give one's folder", found->path,
                         file->path);
            return NULL;
        }
        found = file;
    }
    if (!found) {
        error_format(error, ERROR_INVALID, "there is no " TFDS_INFO_NAME " beside %s", all.at[0].path);
        guess_advise(all.at, &format_tfds, error);
    }
    return found;
}

static Text shard_name(const json_t *info, const json_t *split, size_t shard, size_t count) {
    Text index = {0}, total = {0}, both = {0}, name = {0};
    text_append(&total, "%05zu", count);
    text_append(&index, "%0*zu", (int)strlen(total.chars), shard);
    text_append(&both, "%s-of-%s", index.chars, total.chars);
    const char *const variables[][2] = {{"{DATASET}", text_in(info, "name", "")},
                                        {"{SPLIT}", text_in(split, "name", "")},
                                        {"{FILEFORMAT}", text_in(info, "fileFormat", "tfrecord")},
                                        {"{SHARD_INDEX}", index.chars},
                                        {"{NUM_SHARDS}", total.chars},
                                        {"{SHARD_X_OF_Y}", both.chars}};
    for (const char *rest =
             text_in(split, "filepathTemplate", "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}");
         *rest;) {
        size_t i = 0;
        while (i < COUNT_OF(variables) && !text_starts_with(rest, variables[i][0]))
            i++;
        text_append(&name, "%s", i < COUNT_OF(variables) ? variables[i][1] : (char[]){*rest, '\0'});
        rest += i < COUNT_OF(variables) ? strlen(variables[i][0]) : 1;
    }
    return name;
}

static const json_t *find_split(Dataset *dataset, const json_t *info, Error *error) {
    const char *wanted = ((const Params *)dataset->params)->split, *bracket = strchr(wanted, '[');
    if (bracket) {
        dataset->own_range = arena_strndup(dataset->arena, bracket + 1, strcspn(bracket + 1, "]"));
        wanted = arena_strndup(dataset->arena, wanted, bracket - wanted);
    }
    const json_t *splits = json_object_get(info, "splits");
    bool is_whole = !bracket || strchr(bracket, ']') == bracket + strlen(bracket) - 1;
    Text names = {0};
    for (size_t i = 0; i < json_array_size(splits); i++) {
        const char *name = text_in(json_array_get(splits, i), "name", "");
        if (is_whole && strcmp(name, wanted) == 0)
            return json_array_get(splits, i);
        text_list(&names, name);
    }
    error_format(error, ERROR_INVALID, "there is no split \"%s\"; the splits are: %s",
                 ((const Params *)dataset->params)->split, names.chars);
    return NULL;
}

static bool open_split(Dataset *dataset, const DataFile *described, const json_t *info, Error *error) {
    const json_t *split = find_split(dataset, info, error), *lengths = json_object_get(split, "shardLengths");
    const char *kind = text_in(info, "fileFormat", "tfrecord");
    size_t count = json_array_size(lengths);
    if (!split || count == 0)
        return split && REFUSE(error, "the split has no shards");
    dataset->format = strcmp(kind, "array_record") == 0 ? &format_array_record : &format_tfrecord;
    if (strcmp(kind, dataset->format->name) != 0)
        return REFUSE(error, "the dataset's files are %s; only tfrecord and array_record can be read", kind);
    for (size_t shard = 0; shard < count; shard++)
        if (!files_add_beside(described, shard_name(info, split, shard, count).chars, dataset->arena,
                              &dataset->files, error))
            return FAIL_AT(error, "the copy is incomplete: the split has %zu shards", count);
    if (!index_build(dataset, error))
        return false;
    for (size_t shard = 0; shard < count; shard++) {
        const json_t *length = json_array_get(lengths, shard);
        long long promised = json_is_string(length) ? strtoll(json_string_value(length), NULL, 10)
                                                    : json_integer_value(length);
        if ((uint64_t)promised != dataset->indexes[shard].sample_count)
            return REFUSE(
                error, "the copy is incomplete: %s has %" PRIu64 " records, and " TFDS_INFO_NAME " says %lld",
                dataset->files.at[shard].path, dataset->indexes[shard].sample_count, promised);
    }
    Files labels = {0};
    Bytes text;
    if (!files_add_beside(described, "label.labels.txt", dataset->arena, &labels, error))
        return error->kind == ERROR_INVALID;
    return file_load(labels.at, dataset->arena, &text, error) &&
           lines_split(text, labels.at->path, dataset->arena, &dataset->classes, error);
}

static bool open_folder(Dataset *dataset, Error *error) {
    DataFile *described = find_info(dataset, error);
    Bytes text;
    if (!described || !file_load(described, dataset->arena, &text, error))
        return false;
    json_error_t failure;
    json_t *info = json_loadb((const char *)text.data, text.size, 0, &failure);
    bool ok = info ? open_split(dataset, described, info, error)
                   : REFUSE(error, "%s:%d: %s", described->path, failure.line, failure.text);
    json_decref(info);
    return ok;
}

const Format format_tfds = {
    .name = "tfds",
    .help = "A TensorFlow Datasets folder. The features are the keys of each tf.Example.",
    .args = args,
    .params_size = sizeof(Params),
    .hands_over = true,
    .open = open_folder,
};
