#include "infeed/formats/columns/columns.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "infeed/dataset/index.h"
#include "infeed/formats/columns/hugging_face.h"
#include "infeed/store/listing.h"

const Arg columns_args[] = {
    ARG(ColumnsParams, path, ARG_VALUE, "a file, a folder, a glob or a list of them"),
    ARG(ColumnsParams, split, ARG_TEXT, "takes that split's files from a Hugging Face folder",
        .optional = true),
    {0},
};

typedef struct State State;

// A column is indexed as a dataset of its own, over the same files.
typedef struct IndexedColumn {
    const Column *column;
    const char *image_name;      // if it is the `bytes` of a Hugging Face image
    struct IndexedColumn *paths; // of that image
    const State *state;
    Format format;
    Dataset dataset;
    int64_t inner_length;               // in a list of lists: that of the first row which has any
    _Atomic(const FileIndex *) indexes; // once they are whole
    _Atomic(const char *) refusal;
} IndexedColumn;

struct State {
    const ColumnFormat *format;
    const Dataset *dataset;
    IndexedColumn *columns;
    size_t count;
    pthread_mutex_t indexing;
};

void schema_note_metadata(Schema *schema, Bytes key, Bytes value) {
    if (key.size == strlen("huggingface") && bytes_start_with(key, "huggingface"))
        schema->features = value;
}

DType column_integer_type(int width, bool is_unsigned) {
    if (width <= 2)
        return width == 2 ? (is_unsigned ? DTYPE_UINT16 : DTYPE_INT16)
                          : (is_unsigned ? DTYPE_UINT8 : DTYPE_INT8);
    return width == 4 && !is_unsigned ? DTYPE_INT32 : DTYPE_INT64;
}

bool columns_fail_unrecognised(Bytes head, const char *format, Error *error) {
    if (bytes_start_with(head, "version https://git-lfs"))
        return FAIL_SAMPLE(error, "it only points to its content; run `git lfs pull` in that repository");
    return head.size ? FAIL_SAMPLE(error, "not %s file", format) : FAIL_SAMPLE(error, "the file is empty");
}

// A file's index is one word: a hash of its class names.
bool columns_scan(Scanner *scanner, FileIndex *index, Error *error) {
    const State *state = scanner->format_state;
    Arena arena = {0};
    Schema schema = {0};
    bool ok = state->format->read_schema(scanner, &schema, &arena, error);
    Paths classes = ok ? hugging_face_classes(schema.features, &arena) : (Paths){0};
    uint64_t hash = 0;
    for (size_t i = 0; i < classes.count; i++)
        hash = text_hash(classes.at[i], mix64(hash));
    index->sample_count = schema.row_count;
    arena_destroy(&arena);
    if (ok && schema.row_count > (uint64_t)state->dataset->environment.memory_limit / sizeof(Cell))
        return FAIL_SAMPLE(error, "it has %" PRIu64 " rows, whose index would pass memory_limit",
                           schema.row_count);
    return ok && index_add_word(index, hash, error);
}

bool columns_accept_index(const FileIndex *index) {
    return index->word_count == 1;
}

static IndexedColumn *find_column(const State *state, const char *name) {
    for (IndexedColumn *own = state->columns; own < state->columns + state->count; own++)
        if (strcmp(own->column->name, name) == 0 || (own->image_name && strcmp(own->image_name, name) == 0))
            return own;
    return NULL;
}

static void find_images(State *state, Arena *arena) {
    for (IndexedColumn *own = state->columns; own < state->columns + state->count; own++) {
        const char *name = own->column->name, *dot = strrchr(name, '.');
        if (!dot || strcmp(dot, ".bytes") != 0 || own->column->dtype != DTYPE_BYTES)
            continue;
        const char *image = arena_strndup(arena, name, dot - name);
        IndexedColumn *paths = find_column(state, arena_printf(arena, "%s.path", image));
        own->image_name = find_column(state, image) ? NULL : image;
        own->paths =
            paths && paths->column->dtype == DTYPE_BYTES && paths->column->list_depth == 0 ? paths : NULL;
    }
}

bool columns_open(Dataset *dataset, const ColumnFormat *format, Error *error) {
    const ColumnsParams *params = dataset->params;
    State *state = dataset->state = ARENA_NEW(dataset->arena, State);
    *state = (State){format, dataset, .indexing = PTHREAD_MUTEX_INITIALIZER};
    if (!files_find_all(params->path, dataset->remote, dataset->arena, &dataset->files, error) ||
        !hugging_face_choose_files(&dataset->files, params->path, params->split, format->extension, error) ||
        !index_build(dataset, error))
        return false;
    for (size_t i = 1; i < dataset->files.count; i++)
        if (dataset->indexes[i].words[0] != dataset->indexes[0].words[0])
            return REFUSE(error,
                          "%s and %s name different classes, so their labels would mean different things",
                          dataset->files.at[0].path, dataset->files.at[i].path);
    Scanner scanner;
    Schema schema = {0};
    bool ok = scanner_open(&scanner, dataset->files.at, error) &&
              (format->read_schema(&scanner, &schema, dataset->arena, error) ||
               FAIL_AT(error, "%s", scanner.file->path));
    scanner_close(&scanner);
    if (!ok)
        return false;
    dataset->classes = hugging_face_classes(schema.features, dataset->arena);
    state->columns = arena_alloc(dataset->arena, schema.count, sizeof *state->columns);
    for (const Column *column = schema.at; column < schema.at + schema.count; column++)
        state->columns[state->count++] = (IndexedColumn){column, .state = state, .refusal = column->refusal};
    find_images(state, dataset->arena);
    return true;
}

static Text describe(const Column *column) {
    Text text = {0};
    for (int i = 0; i < column->list_depth; i++)
        text_append(&text, "lists of ");
    text_append(&text, "%s", column->refusal ? "another type" : dtype_name(column->dtype));
    return text;
}

// Files may have their columns in any order, and others besides.
static bool read_column(Scanner *scanner, CellWriter *writer, Error *error) {
    const IndexedColumn *own = scanner->format_state;
    const State *state = own->state;
    Arena arena = {0};
    Schema schema = {0};
    bool ok = state->format->read_schema(scanner, &schema, &arena, error);
    const Column *found = schema.at, *wanted = own->column;
    while (ok && found < schema.at + schema.count && strcmp(found->name, wanted->name) != 0)
        found++;
    if (ok && found == schema.at + schema.count)
        ok = REFUSE(error, "this file lacks it");
    else if (ok &&
             (found->refusal || found->dtype != wanted->dtype || found->list_depth != wanted->list_depth))
        ok = REFUSE(error, "it holds %s here, but %s in %s", describe(found).chars, describe(wanted).chars,
                    state->dataset->files.at[0].path);
    writer->column = found;
    writer->memory_limit = state->dataset->environment.memory_limit;
    ok = cells_finish(writer,
                      ok && state->format->read_column(scanner, &schema, found - schema.at, writer, error),
                      error) &&
         (writer->row_count == schema.row_count ||
          FAIL_SAMPLE(error, "it has %" PRIu64 " rows, but the file %" PRIu64, writer->row_count,
                      schema.row_count));
    arena_destroy(&arena);
    if (!ok && (error->kind == ERROR_BAD_SAMPLE || error->kind == ERROR_INVALID))
        error_format_place(error, "column \"%s\"", wanted->name);
    return ok;
}

static bool scan_column(Scanner *scanner, FileIndex *index, Error *error) {
    if (index->is_copy)
        return cells_scan_copy(scanner, index, error);
    CellWriter writer = {.index = index};
    bool ok = read_column(scanner, &writer, error);
    scanner->digest = writer.digest; // without the schema, as for a copy
    return ok;
}

static bool copy_column(Scanner *scanner, AtomicFile *copy, Error *error) {
    return read_column(scanner, &(CellWriter){.copy = copy}, error);
}

static void close_column(IndexedColumn *own) {
    if (own->dataset.format)
        dataset_close_index(&own->dataset);
    own->dataset.format = NULL;
}

static int64_t find_inner_length(const IndexedColumn *own) {
    const FileIndex *index = own->dataset.indexes, *end = index + own->dataset.files.count;
    for (; own->column->list_depth == 2 && index < end; index++) {
        for (uint64_t row = 0; row < index->sample_count; row++) {
            int64_t length = cell_inner_length(cells_at(index, (int64_t)row), own->column);
            if (length > 0)
                return length;
        }
    }
    return 0;
}

static bool index_column(Dataset *dataset, IndexedColumn *own, Error *error) {
    if (own->indexes)
        return true;
    if (own->refusal)
        return REFUSE(error, "the column \"%s\" cannot be read: %s", own->column->name, own->refusal);
    own->format = (Format){
        .name = arena_printf(dataset->arena, "%s column %s", dataset->format->name, own->column->name),
        .recognises = dataset->format->recognises,
        .scan = scan_column,
        .accepts_index = cells_accept_index,
        .repack = copy_column,
        .repacks_a_part = true};
    own->dataset = (Dataset){.format = &own->format,
                             .environment = dataset->environment,
                             .index_place = dataset->index_place,
                             .arena = dataset->arena,
                             .remote = dataset->remote,
                             .state = own,
                             .files = dataset->files};
    bool ok = index_build(&own->dataset, error);
    for (size_t i = 0; ok && i < dataset->files.count; i++)
        ok = own->dataset.indexes[i].sample_count == dataset->indexes[i].sample_count ||
             FAIL(error, ERROR_IO, "the kept indexes of %s disagree; delete them", dataset->files.at[i].path);
    if (ok) {
        own->inner_length = find_inner_length(own);
        own->indexes = own->dataset.indexes;
    } else {
        close_column(own);
    }
    return ok;
}

static bool has_nulls(const Dataset *dataset, const FileIndex *indexes) {
    for (const FileIndex *index = indexes; index < indexes + dataset->files.count; index++)
        for (uint64_t row = 0; row < index->sample_count; row++)
            if (cells_at(index, (int64_t)row).kind == CELL_NULL)
                return true;
    return false;
}

static bool needs_paths(const Dataset *dataset, const IndexedColumn *own) {
    return own->paths && has_nulls(dataset, own->indexes);
}

bool columns_use(Dataset *dataset, Paths wanted, Error *error) {
    State *state = dataset->state;
    bool ok = true;
    pthread_mutex_lock(&state->indexing);
    for (size_t i = 0; ok && i < (wanted.count ? wanted.count : state->count); i++) {
        IndexedColumn *own = wanted.count ? find_column(state, wanted.at[i]) : &state->columns[i];
        ok = !own || (index_column(dataset, own, error) &&
                      (!needs_paths(dataset, own) || index_column(dataset, own->paths, error)));
        // A look at all the columns goes on without those that are not supported.
        if (!ok && !wanted.count && error->kind == ERROR_INVALID) {
            own->refusal =
                own->refusal || own->indexes ? own->refusal : arena_strdup(dataset->arena, error->message);
            ok = true;
        }
    }
    pthread_mutex_unlock(&state->indexing);
    return ok;
}

uint64_t columns_digest(const Dataset *dataset, const char *name) {
    const IndexedColumn *own = find_column(dataset->state, name);
    if (!own)
        return 0;
    uint64_t paths = needs_paths(dataset, own) ? own->paths->dataset.contents.digest : 0;
    return mix64(own->dataset.contents.digest) + paths;
}

void columns_close(Dataset *dataset) {
    State *state = dataset->state;
    for (size_t i = 0; state && i < state->count; i++)
        close_column(&state->columns[i]);
}

// NULL if the column is not in use.
static const FileIndex *index_of(const IndexedColumn *own, const Record *record) {
    const FileIndex *indexes = own ? own->indexes : NULL;
    return indexes ? &indexes[record->index - own->state->dataset->indexes] : NULL;
}

void columns_locate(const Dataset *dataset, Record *record) {
    index_locate(dataset, record);
    for (size_t i = 0; i < record->wanted->count && record->part_count < RECORD_MAX_PARTS; i++) {
        const FileIndex *index = index_of(find_column(dataset->state, record->wanted->at[i]), record);
        Read read = index ? cell_read(cells_at(index, record->number), index) : (Read){0};
        if (read.size > 0 && !record_find_part(record, read))
            record_add_part(record, read.file, read.offset, read.size);
    }
}

static bool read_now(Read read, bool keep_open, uint8_t **stored, Scratch *scratch, Error *error) {
    read.error = error;
    if ((*stored = read.buffer = scratch_alloc(scratch, read.size, error)))
        reader_start(NULL, &read, keep_open);
    return !error->kind;
}

// Fails without an error's kind for a null.
static bool load_cell(const IndexedColumn *own, const Record *record, Sample *sample, Scratch *scratch,
                      Error *error) {
    const FileIndex *index = index_of(own, record);
    Cell cell = index ? cells_at(index, record->number) : (Cell){0};
    if (cell.kind == CELL_NULL)
        return false;
    Read read = cell_read(cell, index);
    uint8_t *stored = NULL;
    return (read.size == 0 || (stored = record_load(record, read, scratch, error))) &&
           cell_to_sample(cell, own->column, own->inner_length, stored, sample, scratch, error);
}

// A path that is not absolute starts at the folder of the file that holds it, or at the one above, which is a
// Hub repository's root.
static bool load_image_file(const Record *record, Bytes name, Sample *sample, Scratch *scratch,
                            Error *error) {
    const char *own = record->file->path, *slash = strrchr(own, '/');
    if (record->file->object || name.size == 0 || name.size >= PATH_MAX || memchr(name.data, '\0', name.size))
        return FAIL_SAMPLE(error, "its image has no bytes, and its path \"%.*s\" is not one on this disk",
                           (int)min64((int64_t)name.size, 200), name.data);
    int folder = name.data[0] == '/' || !slash ? 0 : (int)(slash + 1 - own);
    char path[2 * PATH_MAX];
    DataFile file;
    for (int above = 0; above <= (name.data[0] != '/'); above++) {
        snprintf(path, sizeof path, "%.*s%s%.*s", folder, own, above ? "../" : "", (int)name.size, name.data);
        struct stat status;
        if (stat(path, &status) == 0 ? !S_ISREG(status.st_mode)
                                     : errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG)
            continue;
        uint8_t *bytes;
        if (!files_stat(path, &file, &(uint64_t){0}, error))
            return false;
        if (file.size > RECORD_MAX_BYTES)
            return FAIL_SAMPLE(error, "%s takes more than %s", path, text_size(RECORD_MAX_BYTES).chars);
        if (!read_now((Read){.file = &file, .size = file.size}, false, &bytes, scratch, error))
            return false;
        *sample = sample_from_bytes((Bytes){bytes, file.size});
        return true;
    }
    return FAIL_SAMPLE(error, "its image has no bytes, and there is no file \"%.*s\"", (int)name.size,
                       name.data);
}

bool columns_feature(const Dataset *dataset, const Record *record, const char *name, Sample *sample,
                     Scratch *scratch, Error *error) {
    const IndexedColumn *own = find_column(dataset->state, name);
    if (own && own->refusal)
        return REFUSE(error, "the column \"%s\" cannot be read: %s", name, own->refusal);
    if (load_cell(own, record, sample, scratch, error))
        return true;
    return own && !error->kind && strcmp(name, own->column->name) != 0 &&
           load_cell(own->paths, record, sample, scratch, error) &&
           load_image_file(record, sample_bytes(sample), sample, scratch, error);
}

static bool is_null(const IndexedColumn *own, const Record *record) {
    const FileIndex *index = index_of(own, record);
    return index && cells_at(index, record->number).kind == CELL_NULL;
}

bool columns_feature_name(const Dataset *dataset, const Record *record, int index, Text *name) {
    const State *state = dataset->state;
    for (const IndexedColumn *own = state->columns; own < state->columns + state->count; own++) {
        if ((is_null(own, record) && (!own->paths || is_null(own->paths, record))) || index-- > 0)
            continue;
        text_append(name, "%s", own->image_name ? own->image_name : own->column->name);
        return true;
    }
    return false;
}
