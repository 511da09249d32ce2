#include "infeed/dataset/file_source.h"

#include "infeed/dataset/shared_dataset.h"

enum { MAX_SPREAD = 8 };

typedef struct {
    Source source;
    Dataset *dataset;
    Paths wanted;
    Arena arena;
} FileSource;

Dataset *file_source_dataset(const Source *source) {
    return ((const FileSource *)source)->dataset;
}

// An unpacked copy of a remote file is local.
static bool has_remote_content(const Dataset *dataset) {
    for (size_t i = 0; dataset->indexes && i < dataset->files.count; i++)
        if (dataset->indexes[i].content->object)
            return true;
    return false;
}

static uint64_t first_damaged(const Dataset *dataset) {
    for (size_t i = 0; dataset->indexes && i < dataset->files.count; i++) {
        uint64_t id = dataset->indexes[i].first_id + dataset->indexes[i].first_damaged;
        if (dataset->indexes[i].damaged_count > 0 && id < dataset->sample_count)
            return id;
    }
    return SOURCE_NO_SAMPLE;
}

static Contents describe_contents(FileSource *own) {
    const Dataset *dataset = own->dataset;
    Contents contents = dataset->contents;
    for (size_t i = 0; dataset->format->digest_column && i < own->wanted.count; i++) {
        ColumnDigest column = {own->wanted.at[i], dataset->format->digest_column(dataset, own->wanted.at[i])};
        if (column.digest)
            *ARENA_PUSH(&own->arena, contents.columns, contents.column_count) = column;
    }
    return contents;
}

static bool open_files(Source *source, Paths wanted, Error *error) {
    FileSource *own = (FileSource *)source;
    own->wanted = wanted;
    if (!(own->dataset->environment.load ? shared_dataset_open(&own->dataset, error)
                                         : dataset_open(own->dataset, error)))
        return false;
    const Dataset *dataset = own->dataset;
    if (dataset->format->use && !dataset->format->use(own->dataset, wanted, error))
        return false;
    int64_t file_bytes = size_add(files_total_size(&dataset->files), files_total_size(&dataset->attached));
    file_bytes = size_add(file_bytes, dataset->unlisted.bytes);
    *source = (Source){
        .kind = source->kind,
        .sample_count = dataset->sample_count,
        .sample_bytes = file_bytes / (int64_t)dataset->sample_count,
        .classes = dataset->classes,
        .class_ids = dataset->class_ids,
        .has_lists = dataset->format->has_lists,
        .has_columns = dataset->format->has_columns,
        .boxes = dataset->format->boxes,
        .is_remote = has_remote_content(dataset),
        .stored_format = dataset->format->name,
        .fingerprint = dataset->fingerprint,
        .contents = describe_contents(own),
        .labels_hash = dataset->labels_hash,
        .format = dataset->declared->name,
        .file_count = dataset->files.count + dataset->unlisted.count + dataset->attached.count -
                      files_count_missing(&dataset->attached),
        .file_bytes = file_bytes,
        .files = dataset->files,
        .attached = dataset->attached,
        .damaged_count = dataset->damaged_count,
        .first_damaged = first_damaged(dataset),
    };
    return true;
}

static void close_files(Source *source) {
    FileSource *own = (FileSource *)source;
    if (own->dataset)
        (own->dataset->environment.load ? shared_dataset_release : dataset_close)(own->dataset);
    own->dataset = NULL;
    arena_destroy(&own->arena);
}

static uint64_t hash_settings(const Source *source, uint64_t hash) {
    const Dataset *dataset = file_source_dataset(source);
    return args_hash(dataset->declared->args, dataset->params, hash);
}

static uint64_t hash_versions(const Files *files, uint64_t hash) {
    for (const DataFile *file = files->at; file < files->at + files->count; file++)
        hash = mix64(mix64(text_hash(file->path, hash) + file->size) +
                     (file->object ? file->object->key : (uint64_t)file->modified_ns));
    return hash;
}

static uint64_t identity(const Source *source) {
    const Dataset *dataset = file_source_dataset(source);
    uint64_t hash = hash_settings(source, text_hash(source->format, source->labels_hash));
    hash += dataset->unlisted.inodes_hash + dataset->unlisted.paths_hash;
    return hash_versions(&dataset->attached, hash_versions(&dataset->files, hash));
}

static void locate(const Source *source, uint64_t id, Record *record) {
    const FileSource *own = (const FileSource *)source;
    // One by one, since clearing all the parts would take longer than the rest of this.
    record->id = id;
    record->is_mixed = false;
    record->source_number = 0;
    record->wanted = &own->wanted;
    record->key = (Bytes){0};
    record->file = NULL;
    record->number = -1;
    record->line = 0;
    record->keeps_text = false;
    record->index = NULL;
    record->add_parts = NULL;
    record->part_count = 0;
    own->dataset->format->locate(own->dataset, record);
}

static void widen(const Record *record, int64_t *low, int64_t *high) {
    for (const Read *part = record->parts; part < record->parts + record->part_count; part++) {
        if (part->file != record->index->content) // such as a column's copy
            continue;
        *low = min64(*low, part->offset);
        *high = max64(*high, part->offset + part->size);
    }
}

static void expect(const Source *source, uint64_t first, uint64_t count) {
    Record record;
    while (count > 0) {
        int64_t low = INT64_MAX, high = 0;
        locate(source, first, &record);
        widen(&record, &low, &high);
        int64_t in_file = min64((int64_t)count, (int64_t)record.index->sample_count - record.number),
                each = record_bytes(&record);
        locate(source, first + in_file - 1, &record);
        widen(&record, &low, &high);
        // In an unsorted tar file, a few samples can span all of it.
        bool is_dense = (high - low) / in_file <=
                        MAX_SPREAD * max64(max64(each, record_bytes(&record)), source->sample_bytes);
        if (low < high && is_dense)
            file_expect(record.index->content, low, high);
        first += in_file;
        count -= in_file;
    }
}

static bool unpack(const Source *source, Record *record, Scratch *scratch, Error *error) {
    const Dataset *dataset = file_source_dataset(source);
    return !dataset->format->unpack || dataset->format->unpack(dataset, record, scratch, error);
}

static bool feature(const Source *source, const Record *record, const char *name, Sample *sample,
                    Scratch *scratch, Error *error) {
    const Dataset *dataset = file_source_dataset(source);
    return dataset->format->feature(dataset, record, name, sample, scratch, error);
}

static bool feature_name(const Source *source, const Record *record, int index, Text *name) {
    const Dataset *dataset = file_source_dataset(source);
    const char *const *names = dataset->format->features;
    if (!names)
        return dataset->format->feature_name(dataset, record, index, name);
    if (names[index])
        text_append(name, "%s", names[index]);
    return names[index] != NULL;
}

static const Source *whole(const Source *source, Paths wanted, Arena *arena) {
    FileSource *view = ARENA_NEW(arena, FileSource);
    *view = (FileSource){*source, file_source_dataset(source), wanted};
    return &view->source;
}

static const SourceKind file_kind = {
    .open = open_files,
    .close = close_files,
    .hash_settings = hash_settings,
    .identity = identity,
    .expect = expect,
    .locate = locate,
    .unpack = unpack,
    .feature = feature,
    .feature_name = feature_name,
    .whole = whole,
};

Source *file_source_new(Dataset *dataset, Arena *arena) {
    FileSource *own = ARENA_NEW(arena, FileSource);
    *own = (FileSource){.source.kind = &file_kind, .dataset = dataset};
    return &own->source;
}
