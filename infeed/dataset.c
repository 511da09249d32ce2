#include "infeed/dataset.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "infeed/range.h"

enum { MOST_FEATURES_LISTED = 64 };

static const char *const index_places[] = {"cache", "beside", "off", NULL};

const Arg source_args[] = {
    ARG(SourceSettings, range, ARG_VALUE, "a part of the samples, as in [99%, 100%] or [0, 5000]",
        .optional = true),
    ARG(SourceSettings, index, ARG_CHOICE, "where a record format's index is kept", .fallback = "cache",
        .choices = index_places),
    {0},
};

// The format's own keys, and then those of every source, whose values follow its parameters.
static const Arg *joined_args(const Format *format, size_t settings_offset, Arena *arena) {
    Arg *args = NULL;
    size_t count = 0;
    for (const Arg *arg = format->args; arg->name; arg++)
        *ARENA_PUSH(arena, args, count) = *arg;
    for (size_t i = 0; i < COUNT_OF(source_args); i++) {
        *ARENA_PUSH(arena, args, count) = source_args[i];
        args[count - 1].offset += settings_offset;
    }
    return args;
}

Dataset *dataset_parse(const Value *source, const Environment *environment, Problems *problems) {
    const char *names[MOST_FORMATS + 1] = {0};
    for (int i = 0; formats[i]; i++)
        names[i] = formats[i]->name;
    const Value *name = value_get(source, "format");
    if (!name) {
        problems_add(problems, source->place,
                     "source needs \"format\", as in {format: image_folder, path: photos}");
        return NULL;
    }
    int index;
    if (!args_parse_one(&(Arg){.name = "format", .type = ARG_CHOICE, .choices = names}, name, &index,
                        problems))
        return NULL;
    Value *rest = value_new(problems->arena, VALUE_MAP, source->place);
    for (size_t i = 0; i < source->count; i++)
        if (source->items[i].value != name)
            value_append(problems->arena, rest, source->items[i].key, source->items[i].value);
    size_t settings_offset = round_up((int64_t)formats[index]->params_size, sizeof(void *));
    char *params = arena_alloc(problems->arena, 1, settings_offset + sizeof(SourceSettings));
    if (!args_parse(joined_args(formats[index], settings_offset, problems->arena), rest, names[index], params,
                    problems))
        return NULL;
    Dataset *dataset = ARENA_NEW(problems->arena, Dataset);
    *dataset = (Dataset){formats[index],   formats[index],
                         *environment,     *(SourceSettings *)(params + settings_offset),
                         .params = params, .arena = problems->arena};
    return dataset;
}

// Leaves out where the files are and when they were written, so that it survives a copy.
static uint64_t fingerprint(const Dataset *dataset) {
    size_t prefix = files_common_prefix(&dataset->files);
    uint64_t hash = mix64(dataset->sample_count);
    for (size_t i = 0; i < dataset->files.count; i++)
        hash = mix64(args_hash_text(dataset->files.at[i].path + prefix, hash) +
                     (uint64_t)dataset->files.at[i].size);
    return hash;
}

static bool narrow(Dataset *dataset, const char *range, Error *error) {
    uint64_t first, count;
    if (!range_resolve(range, dataset->sample_count, &first, &count, error))
        return false;
    if (count < dataset->sample_count)
        dataset->fingerprint = mix64(mix64(dataset->fingerprint + first) + count);
    dataset->first_id += first;
    dataset->sample_count = count;
    return true;
}

static const char *range_text(const Value *range, Arena *arena) {
    if (value_length(range) == 2)
        return arena_printf(arena, "%s:%s", value_at(range, 0)->text, value_at(range, 1)->text);
    return range->kind == VALUE_SCALAR ? range->text : value_describe(arena, range);
}

bool dataset_wants(const Dataset *dataset, const char *feature) {
    for (size_t i = 0; i < dataset->wanted.count; i++)
        if (strcasecmp(dataset->wanted.at[i], feature) == 0)
            return true;
    return dataset->wanted.count == 0;
}

bool dataset_open(Dataset *dataset, Error *error) {
    if (!dataset->format->open(dataset, error))
        return false;
    if (dataset->sample_count == 0)
        return FAIL(error, ERROR_INVALID, "the source holds no samples%s%s",
                    dataset->files.count ? "; its first file is " : "",
                    dataset->files.count ? dataset->files.at[0].path : "");
    dataset->fingerprint = fingerprint(dataset);
    const Value *range = dataset->settings.range;
    return (!dataset->own_range || narrow(dataset, dataset->own_range, error)) &&
           (!range || narrow(dataset, range_text(range, dataset->arena), error));
}

void dataset_close(Dataset *dataset) {
    for (size_t i = 0; dataset->indexes && i < dataset->files.count; i++)
        free(dataset->indexes[i].words);
    dataset->indexes = NULL;
    files_close(&dataset->files);
    files_close(&dataset->copies);
    cache_close(&dataset->cache);
}

int64_t record_bytes(const Record *record) {
    int64_t total = 0;
    for (int i = 0; i < record->part_count; i++)
        total = size_add(total, record->parts[i].size);
    return total;
}

bool record_is_pending(const Record *record) {
    for (int i = 0; i < record->part_count; i++)
        if (record->parts[i].is_pending)
            return true;
    return false;
}

void dataset_start_reads(const Dataset *dataset, uint64_t id, Record *record, Reader *reader,
                         Scratch *scratch, Error *error) {
    record->id = dataset->first_id + id;
    record->key = (Bytes){0};
    record->file = NULL;
    record->number = -1;
    record->part_count = 0;
    dataset->format->locate(dataset, record);
    if (record_bytes(record) > RECORD_MAX_BYTES)
        error_format(error, ERROR_BAD_SAMPLE, "the sample takes %s; the limit is %s",
                     text_size(record_bytes(record)).chars, text_size(RECORD_MAX_BYTES).chars);
    for (Read *part = record->parts; part < record->parts + record->part_count && !error->kind; part++) {
        part->error = error;
        part->buffer = scratch_alloc(scratch, part->size, error);
        if (part->buffer)
            reader_start(reader, part, dataset->indexes != NULL);
    }
}

bool dataset_unpack(const Dataset *dataset, Record *record, Scratch *scratch, Error *error) {
    return !dataset->format->unpack || dataset->format->unpack(dataset, record, scratch, error);
}

bool dataset_read(const Dataset *dataset, uint64_t id, Record *record, Scratch *scratch, Error *error) {
    error->kind = ERROR_NONE;
    dataset_start_reads(dataset, id, record, NULL, scratch, error);
    return !error->kind && dataset_unpack(dataset, record, scratch, error);
}

bool dataset_feature_name(const Dataset *dataset, const Record *record, int index, Text *name) {
    const char *const *names = dataset->format->features;
    name->chars[0] = '\0';
    if (!names)
        return dataset->format->feature_name(dataset, record, index, name);
    if (names[index])
        text_append(name, "%s", names[index]);
    return names[index] != NULL;
}

bool dataset_feature(const Dataset *dataset, const Record *record, const char *name, Sample *sample,
                     Scratch *scratch, Error *error) {
    error->kind = ERROR_NONE;
    if (dataset->format->feature(dataset, record, name, sample, scratch, error))
        return true;
    if (error->kind)
        return false;
    Text present = {0}, one;
    for (int i = 0; i < MOST_FEATURES_LISTED && dataset_feature_name(dataset, record, i, &one); i++)
        text_list(&present, one.chars);
    return FAIL(error, ERROR_BAD_SAMPLE, "there is no feature \"%s\"; the sample has %s", name,
                present.chars[0] ? present.chars : "none");
}

bool record_blame(const Record *record, Error *error) {
    if (record->key.data)
        error_format_place(error, "sample \"%.*s\"", (int)record->key.size, record->key.data);
    if (!record->file)
        return FAIL_AT(error, "sample %" PRIu64, record->id);
    if (record->number < 0)
        return FAIL_AT(error, "%s", record->file->path);
    return FAIL_AT(error, "%s, record %" PRId64, record->file->path, record->number);
}
