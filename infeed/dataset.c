#include "infeed/dataset.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "infeed/formats.h"
#include "infeed/range.h"

enum { MOST_FEATURES_LISTED = 64, MOST_SPREAD = 8 };

static const char *const index_places[] = {"cache", "beside", "off", NULL};

const Arg source_args[] = {
    ARG(SourceSettings, range, ARG_VALUE, "a part of the samples, as in [99%, 100%] or [0, 5000]",
        .optional = true),
    ARG(SourceSettings, index, ARG_CHOICE, "where a record format's index is kept", .fallback = "cache",
        .choices = index_places),
    {0},
};

static void add_args(Arg **args, size_t *count, const Arg *more, size_t offset, Arena *arena) {
    for (; more->name; more++) {
        *ARENA_PUSH(arena, *args, *count) = *more;
        (*args)[*count - 1].offset += offset;
    }
}

// The format's own keys, and then those of every source, whose values follow its parameters.
static const Arg *joined_args(const Format *format, size_t settings_offset, Arena *arena) {
    Arg *args = NULL;
    size_t count = 0;
    add_args(&args, &count, format->args, 0, arena);
    add_args(&args, &count, source_args, settings_offset, arena);
    if (format->scan || format->hands_over)
        add_args(&args, &count, remote_args, settings_offset + offsetof(SourceSettings, remote), arena);
    *ARENA_PUSH(arena, args, count) = (Arg){0};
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
    *dataset = (Dataset){formats[index],
                         formats[index],
                         *environment,
                         *(SourceSettings *)(params + settings_offset),
                         .params = params,
                         .arena = problems->arena,
                         .remote = ARENA_NEW(problems->arena, Remote)};
    *dataset->remote = (Remote){dataset->settings.remote, environment->cache, problems->arena};
    return dataset;
}

// Leaves out where the files are and when they were written, so that it survives a copy.
static uint64_t fingerprint(const Dataset *dataset) {
    size_t prefix = files_common_prefix(&dataset->files);
    uint64_t hash = mix64(dataset->sample_count);
    for (size_t i = 0; i < dataset->files.count; i++)
        hash =
            mix64(text_hash(dataset->files.at[i].path + prefix, hash) + (uint64_t)dataset->files.at[i].size);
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
        return REFUSE(error, "the source holds no samples%s%s",
                      dataset->files.count ? "; its first file is " : "",
                      dataset->files.count ? dataset->files.at[0].path : "");
    dataset->fingerprint = fingerprint(dataset);
    dataset->sample_bytes = files_total_size(&dataset->files) / (int64_t)dataset->sample_count;
    const Value *range = dataset->settings.range;
    return (!dataset->own_range || narrow(dataset, dataset->own_range, error)) &&
           (!range || narrow(dataset, range_text(range, dataset->arena), error));
}

void dataset_close(Dataset *dataset) {
    remote_close(dataset->remote);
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

void dataset_locate(const Dataset *dataset, uint64_t id, Record *record) {
    record->id = dataset->first_id + id;
    record->key = (Bytes){0};
    record->file = NULL;
    record->number = -1;
    record->part_count = 0;
    dataset->format->locate(dataset, record);
}

static void widen(const Record *record, int64_t *low, int64_t *high) {
    for (const Read *part = record->parts; part < record->parts + record->part_count; part++) {
        *low = min64(*low, part->offset);
        *high = max64(*high, part->offset + part->size);
    }
}

void dataset_expect(const Dataset *dataset, uint64_t first, uint64_t count) {
    Record record;
    while (count > 0 && dataset->remote->scheme) {
        int64_t low = INT64_MAX, high = 0;
        dataset_locate(dataset, first, &record);
        widen(&record, &low, &high);
        int64_t in_file = min64((int64_t)count, (int64_t)record.index->sample_count - record.number),
                each = record_bytes(&record);
        dataset_locate(dataset, first + in_file - 1, &record);
        widen(&record, &low, &high);
        // In an unsorted tar file, a few samples can span all of it.
        bool is_dense = (high - low) / in_file <=
                        MOST_SPREAD * max64(max64(each, record_bytes(&record)), dataset->sample_bytes);
        if (record.index->content->object && low < high && is_dense)
            fetcher_expect(record.index->content, low, high);
        first += in_file;
        count -= in_file;
    }
}

void dataset_start_reads(const Dataset *dataset, Record *record, Reader *reader, Scratch *scratch,
                         Error *error) {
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
    dataset_locate(dataset, id, record);
    dataset_start_reads(dataset, record, NULL, scratch, error);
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
    return FAIL_SAMPLE(error, "there is no feature \"%s\"; the sample has %s", name,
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
