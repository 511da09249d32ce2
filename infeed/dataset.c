#include "infeed/dataset.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_FORMATS = 31, MOST_FEATURES_LISTED = 64 };

Dataset *dataset_parse(const Value *source, Problems *problems) {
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
    void *params = arena_alloc(problems->arena, 1, formats[index]->params_size);
    if (!args_parse(formats[index]->args, rest, names[index], params, problems))
        return NULL;
    Dataset *dataset = ARENA_NEW(problems->arena, Dataset);
    *dataset = (Dataset){.format = formats[index], .params = params, .arena = problems->arena};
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

bool dataset_open(Dataset *dataset, Error *error) {
    if (!dataset->format->open(dataset, error))
        return false;
    if (dataset->sample_count == 0)
        return FAIL(error, ERROR_INVALID, "the source holds no samples%s%s",
                    dataset->files.count ? "; its first file is " : "",
                    dataset->files.count ? dataset->files.at[0].path : "");
    dataset->fingerprint = fingerprint(dataset);
    return true;
}

void dataset_close(Dataset *dataset) {
    for (size_t i = 0; dataset->indexes && i < dataset->files.count; i++)
        free(dataset->indexes[i].words);
    dataset->indexes = NULL;
    files_close(&dataset->files);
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
    record->id = id;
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
    if (!record->file)
        return FAIL_AT(error, "sample %" PRIu64, record->id);
    if (record->number < 0)
        return FAIL_AT(error, "%s", record->file->path);
    return FAIL_AT(error, "%s, record %" PRId64, record->file->path, record->number);
}
