// A sample for each row of a table, with the files that its cells name.
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/log.h"
#include "infeed/dataset/dataset.h"
#include "infeed/formats/table/row_files.h"
#include "infeed/formats/table/table_read.h"
#include "infeed/formats/table/values.h"
#include "infeed/formats/table/where.h"
#include "infeed/store/listing.h"

typedef struct {
    const char *path;
    const Value *files, *where;
    Texts columns;
    int separator;
    bool quotes;
} Params;

static const char *const separator_names[] = {"auto", "comma", "semicolon", "tab", "pipe", "space", NULL};
static const char separators[] = {'\0', ',', ';', '\t', '|', ' '};

static const Arg args[] = {
    ARG(Params, path, ARG_PATH, "the table, or a Hugging Face folder with metadata.csv or metadata.jsonl"),
    ARG(Params, files, ARG_VALUE,
        "a mapping from features to paths, which start at the table's folder and name columns in braces, as "
        "in {image: \"train/{id}.jpg\"}; by default, a column file_name gives image",
        .optional = true),
    ARG(Params, where, ARG_VALUE,
        "takes only the rows that have these values, as in {split: train} or {fold: [0, 1, 2]}",
        .optional = true),
    ARG(Params, columns, ARG_TEXTS, "the columns' names, for a table that has no header", .optional = true),
    ARG(Params, separator, ARG_CHOICE, "what stands between cells", .fallback = "auto",
        .choices = separator_names),
    ARG(Params, quotes, ARG_BOOL, "false reads quotes as plain text, as some TSV files need",
        .fallback = "true"),
    {0},
};

typedef struct {
    Table table;
    RowFiles files;
    Selection selection;
    atomic_uint reported; // a bit for each entry of `files`
} State;

// The one that Hugging Face keeps in a folder, or NULL.
static const char *find_metadata(const char *folder, Arena *arena) {
    static const char *const names[] = {"metadata.csv", "metadata.jsonl"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *path = arena_printf(arena, "%s/%s", folder, names[i]);
        if (access(path, F_OK) == 0)
            return path;
    }
    return NULL;
}

static bool add_given_files(RowFiles *files, const Value *given, Paths *columns, Arena *arena, Error *error) {
    bool is_valid = given->kind == VALUE_MAP && given->count <= RECORD_MAX_PARTS;
    for (size_t i = 0; is_valid && i < given->count; i++)
        is_valid = given->items[i].value->kind == VALUE_SCALAR;
    if (!is_valid)
        return REFUSE(
            error, "files must map up to %d features to paths in quotes, as in {image: \"train/{id}.jpg\"}",
            RECORD_MAX_PARTS);
    for (size_t i = 0; i < given->count; i++) {
        if (!row_files_add(files, given->items[i].key->text, given->items[i].value->text, arena, error))
            return false;
        for (const PathPiece *piece = files->at[i].pieces; piece->column; piece++)
            *ARENA_PUSH(arena, columns->at, columns->count) = piece->column;
    }
    return true;
}

// As in `datasets`, file_name gives image, and mask_file_name gives mask.
static bool add_hugging_face_files(RowFiles *files, Arena *arena, Error *error) {
    static const char suffix[] = "_file_name";
    const Table *table = files->table;
    for (size_t i = 0; i < table->column_count && files->count < RECORD_MAX_PARTS; i++) {
        const char *name = table->columns[i].name, *feature = NULL;
        int64_t stem = (int64_t)strlen(name) - (int64_t)strlen(suffix);
        if (strcasecmp(name, suffix + 1) == 0)
            feature = "image";
        else if (stem > 0 && strcasecmp(name + stem, suffix) == 0)
            feature = arena_strndup(arena, name, stem);
        if (feature && table->columns[i].list_depth == 0 &&
            !row_files_add(files, feature, arena_printf(arena, "{%s}", name), arena, error))
            return false;
    }
    return true;
}

static void describe(Dataset *dataset) {
    const RowFiles *files = &((const State *)dataset->state)->files;
    uint64_t rows = dataset->sample_count = files->table->row_count;
    dataset->contents.digest = dataset->fingerprint = table_digest(files->table);
    dataset->labels_hash = dataset->fingerprint + files->sizes_hash;
    dataset->unlisted.inodes_hash = files->inodes_hash;
    for (size_t i = 0; i < files->count; i++) {
        dataset->unlisted.count += rows - files->at[i].missing_count;
        dataset->unlisted.paths_hash = text_hash(files->at[i].written, dataset->unlisted.paths_hash);
        // Only the names, so that the folder may move.
        const char *slash = strrchr(files->at[i].written, '/');
        dataset->labels_hash = text_hash(slash ? slash + 1 : files->at[i].written, dataset->labels_hash);
    }
    if (files->listed_rows > 0)
        dataset->unlisted.bytes =
            size_add(files->bytes, size_multiply(files->bytes / (int64_t)files->listed_rows,
                                                 (int64_t)(rows - files->listed_rows)));
}

static bool open_table(Dataset *dataset, Error *error) {
    const Params *params = dataset->params;
    Arena *arena = dataset->arena;
    State *state = dataset->state = ARENA_NEW(arena, State);
    if (text_is_url(params->path))
        return REFUSE(error,
                      "path cannot be a URL in this format; mount the bucket, or pack the data as Parquet");
    const char *metadata = find_metadata(params->path, arena), *path = metadata ? metadata : params->path;
    state->files = (RowFiles){&state->table, arena_strndup(arena, path, basename(path) - path)};
    TableOptions options = {dataset->environment.memory_limit, .columns = params->columns,
                            .separator = separators[params->separator], .ignores_quotes = !params->quotes};
    if ((params->files && !add_given_files(&state->files, params->files, &options.in_paths, arena, error)) ||
        !files_add(path, arena, &dataset->files, error))
        return false;
    if (dataset->files.at->size > options.memory_limit)
        return REFUSE(error, "%s takes %s and is kept in memory, but memory_limit is %s", path,
                      text_size(dataset->files.at->size).chars, text_size(options.memory_limit).chars);
    if (!table_read(&state->table, path, &options, error))
        return false;
    dataset->selection = &state->selection;
    if (!params->where)
        selection_add(&state->selection, (Span){0, state->table.row_count}, arena);
    if ((params->where && !where_select(&state->table, params->where, &state->selection, arena, error)) ||
        (!params->files && !add_hugging_face_files(&state->files, arena, error)) ||
        !row_files_list(&state->files, arena, error))
        return FAIL_AT(error, "%s", path);
    describe(dataset);
    return true;
}

static void close_table(Dataset *dataset) {
    if (dataset->state)
        table_destroy(&((State *)dataset->state)->table);
}

static Text describe_missing(const RowFiles *files, const RowFile *file, uint64_t row) {
    char path[PATH_MAX];
    Text text = {0};
    if (row_files_path(files, file, row, path))
        text_append(&text, "there is no file %s", path);
    else
        text_append(&text, "a cell for the path \"%s\" is empty or too long", file->written);
    return text;
}

typedef struct {
    uint64_t count, first; // of the rows that lack the file
    uint64_t tried;
} Missing;

// Among the rows that `where` chooses, since the others' files may lie elsewhere.
static Missing count_missing(const State *state, const RowFile *file) {
    const Selection *chosen = &state->selection;
    Missing missing = {0};
    for (const Span *span = chosen->spans; span < chosen->spans + chosen->count; span++)
        for (uint64_t row = span->first; row < span->first + span->count && row < state->files.listed_rows;
             row++, missing.tried++)
            if (file->listed[row].modified_ns == FILE_IS_MISSING && missing.count++ == 0)
                missing.first = row;
    return missing;
}

// Only files that a pipeline reads need to be there.
static bool report_missing(Dataset *dataset, Paths wanted, Error *error) {
    State *state = dataset->state;
    const RowFiles *files = &state->files;
    for (size_t i = 0; i < files->count; i++) {
        const RowFile *file = &files->at[i];
        if (file->missing_count == 0 || !record_wants(&(Record){.wanted = &wanted}, file->feature))
            continue;
        Missing missing = count_missing(state, file);
        if (missing.count == 0)
            continue;
        Text first = {0};
        text_append(&first, "line %" PRId64 ": %s", table_line(files->table, missing.first),
                    describe_missing(files, file, missing.first).chars);
        if (missing.count == missing.tried && wanted.count > 0)
            return REFUSE(
                error,
                "no row of %s has its \"%s\", so check `files`, whose paths start at the table's folder; %s",
                dataset->files.at->path, file->feature, first.chars);
        if (!(atomic_fetch_or(&state->reported, 1U << i) & 1U << i))
            log_warning("%s: the \"%s\" of %s cannot be found; the first is on %s", dataset->files.at->path,
                        file->feature, text_count(missing.count, "row").chars, first.chars);
    }
    return true;
}

// What `add_files` leaves as the record's content: one for each entry of `files`.
typedef struct {
    DataFile file;
    int part; // -1 if it is not read
} FoundFile;

static bool add_files(Record *record, Scratch *scratch, Error *error) {
    const RowFiles *files = record->format_state;
    FoundFile *found = scratch_alloc(scratch, (int64_t)(files->count * sizeof *found), error);
    record->content.data = (const uint8_t *)found;
    for (size_t i = 0; found && i < files->count; i++) {
        const RowFile *entry = &files->at[i];
        char path[PATH_MAX];
        Sample kept;
        found[i].part = -1;
        if (!record_wants(record, entry->feature) || !row_files_path(files, entry, record->id, path))
            continue;
        if (!sample_from_text(&kept, path, strlen(path) + 1, scratch, error))
            return false;
        DataFile *file = &found[i].file;
        *file = (DataFile){(const char *)kept.data, .modified_ns = FILE_IS_MISSING, .kept_descriptor = -1};
        if (record->id < files->listed_rows) {
            file->size = entry->listed[record->id].size;
            file->modified_ns = entry->listed[record->id].modified_ns;
        }
        record_add_part(record, file, 0, 0);
        Read *part = &record->parts[record->part_count - 1];
        if (record->id >= files->listed_rows && !reader_stat(part, error))
            return false;
        part->size = file->size;
        if (file->modified_ns == FILE_IS_MISSING)
            record->part_count--;
        else
            found[i].part = record->part_count - 1;
    }
    return found != NULL;
}

static void locate(const Dataset *dataset, Record *record) {
    const State *state = dataset->state;
    record->file = dataset->files.at;
    record->number = (int64_t)record->id;
    record->line = table_line(&state->table, record->id);
    if (state->files.count == 0)
        return;
    const RowFile *first = state->files.at;
    TableCell cell = {0};
    if (table_next_cell(&state->table, record->id, first->pieces[first->piece_count - 2].number, &cell))
        record->key = (Bytes){(const uint8_t *)cell.text, cell.size};
    record->add_parts = add_files;
    record->format_state = &state->files;
}

static const RowFile *find_file(const RowFiles *files, const char *name) {
    const RowFile *alike = NULL;
    for (size_t i = 0; i < files->count; i++) {
        if (strcmp(files->at[i].feature, name) == 0)
            return &files->at[i];
        alike = strcasecmp(files->at[i].feature, name) == 0 ? &files->at[i] : alike;
    }
    return alike;
}

static bool feature(const Dataset *dataset, const Record *record, const char *name, Sample *sample,
                    Scratch *scratch, Error *error) {
    const State *state = dataset->state;
    const RowFile *file = find_file(&state->files, name);
    if (file) {
        int part = ((const FoundFile *)record->content.data)[file - state->files.at].part;
        if (part < 0)
            return FAIL_SAMPLE(error, "%s", describe_missing(&state->files, file, record->id).chars);
        *sample = sample_from_bytes(record_part(record, part));
        return true;
    }
    int column = table_find_column(&state->table, name);
    if (column == TABLE_SEVERAL)
        return REFUSE(error, "several columns are called \"%s\"", name);
    return column >= 0 &&
           table_value(&state->table, record->id, column, record->keeps_text, sample, scratch, error);
}

static bool feature_name(const Dataset *dataset, const Record *record, int index, Text *name) {
    const State *state = dataset->state;
    const char *found = (size_t)index < state->files.count ? state->files.at[index].feature : NULL;
    index -= (int)state->files.count;
    for (int i = 0; !found && i < (int)state->table.column_count; i++) {
        const char *column = state->table.columns[i].name;
        if (*column && !find_file(&state->files, column) && !table_lacks(&state->table, record->id, i) &&
            index-- == 0)
            found = column;
    }
    if (found)
        text_append(name, "%s", found);
    return found != NULL;
}

const Format format_table = {
    .name = "table",
    .help = "A CSV, TSV or JSON Lines file, or a list of paths and labels. The features are the columns, and "
            "the names in `files`.",
    .args = args,
    .params_size = sizeof(Params),
    .has_columns = true,
    .selects = true,
    .open = open_table,
    .use = report_missing,
    .close = close_table,
    .locate = locate,
    .feature = feature,
    .feature_name = feature_name,
};
