#include "infeed/inspect/label_tables.h"

#include <stdlib.h>
#include <string.h>

#include "base/host.h"
#include "base/log.h"
#include "infeed/formats/formats.h"
#include "infeed/formats/image_folder.h"
#include "infeed/formats/table/table_read.h"
#include "infeed/formats/table/where.h"
#include "infeed/inspect/naming.h"
#include "infeed/store/path.h"

enum { MAX_TABLES = 64, ROWS_TRIED = 256, MAX_PATTERNS = 64, MAX_ALIKE = 64, MAX_SPLITS = 8 };

bool label_tables_may_be(const DataFile *file) {
    static const char *const extensions[] = {".csv", ".tsv", ".jsonl", ".txt"};
    for (size_t i = 0; i < COUNT_OF(extensions) && !file->object; i++)
        if (path_has_extension(file->path, extensions[i]))
            return true;
    return false;
}

// There may be a text file for each image, so those come last. Kaggle's sample submissions have made-up
// labels.
Files label_tables_list(const Search *search) {
    Files tables = {0};
    for (int is_text = 0; is_text <= 1; is_text++)
        for (const DataFile *file = search->all.at; file < search->all.at + search->all.count; file++)
            if (tables.count < MAX_TABLES && label_tables_may_be(file) &&
                path_has_extension(file->path, ".txt") == is_text &&
                !strcasestr(basename(file->path), "submission"))
                files_push(search->arena, &tables, file);
    return tables;
}

// The images by their names without the folder, so that those which start alike lie together.
typedef struct {
    const char **paths;
    size_t count;
} Index;

static int compare_names(const void *a, const void *b) {
    return strcmp(basename(*(const char *const *)a), basename(*(const char *const *)b));
}

static Index index_images(const Files *images, Arena *arena) {
    Index index = {arena_alloc(arena, images->count, sizeof *index.paths), images->count};
    for (size_t i = 0; i < images->count; i++)
        index.paths[i] = images->at[i].path;
    qsort(index.paths, index.count, sizeof *index.paths, compare_names);
    return index;
}

static size_t first_from(const Index *index, const char *name) {
    size_t low = 0, high = index->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strcmp(basename(index->paths[middle]), name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// How a column's cells become paths.
typedef struct {
    const char *before, *after;
    int column;
    int64_t rows, distinct; // of those tried, that name an image so
    const char *latest;
} PathPattern;

typedef struct {
    PathPattern at[MAX_PATTERNS];
    int count;
    int64_t rows_with_image; // by any pattern
} Votes;

static void vote(Votes *votes, const char *path, size_t before, const char *after, Arena *arena) {
    PathPattern *pattern = votes->at;
    while (pattern < votes->at + votes->count &&
           !(strlen(pattern->before) == before && memcmp(pattern->before, path, before) == 0 &&
             strcmp(pattern->after, after) == 0))
        pattern++;
    if (pattern == votes->at + MAX_PATTERNS)
        return;
    if (pattern == votes->at + votes->count)
        votes->at[votes->count++] = (PathPattern){arena_strndup(arena, path, before), after};
    pattern->rows++;
    pattern->distinct += !pattern->latest || strcmp(pattern->latest, path) != 0;
    pattern->latest = path;
}

// As the listing would spell it.
static const char *tidy(const char *cell, Arena *arena) {
    char *path = arena_strdup(arena, cell);
    path_use_slashes(path);
    return text_starts_with(path, "./") ? path + 2 : path;
}

// The cell may lack folders at its start, and the extension.
static bool vote_for_cell(Votes *votes, const Index *index, const char *cell, Arena *arena) {
    bool any = false;
    size_t length = strlen(cell), name_length = strlen(basename(cell));
    for (int adds_extension = 0; adds_extension <= 1 && name_length > 0; adds_extension++) {
        const char *start = arena_printf(arena, "%s%s", basename(cell), adds_extension ? "." : "");
        for (size_t first = first_from(index, start), i = first; i < index->count && i < first + MAX_ALIKE;
             i++) {
            const char *path = index->paths[i], *name = basename(path);
            if (!text_starts_with(name, start))
                break;
            const char *after = name + name_length;
            int64_t before = after - path - (int64_t)length;
            if (before < 0 || memcmp(path + before, cell, length) != 0 ||
                (before && path[before - 1] != '/') ||
                (adds_extension ? after != path_extension(path) : *after))
                continue;
            vote(votes, path, before, after, arena);
            any = true;
        }
    }
    return any;
}

static const char *cell_at(const Table *table, uint64_t row, int column, Arena *arena) {
    TableCell cell = {0};
    return table_next_cell(table, row, column, &cell) ? tidy(cell.text, arena) : "";
}

// Where the rows' images lie in several folders, as in class folders, no one pattern is right.
static PathPattern match_column(const Table *table, int column, const Index *index, Arena *arena) {
    Votes votes = {0};
    uint64_t tried = table->row_count < ROWS_TRIED ? table->row_count : ROWS_TRIED;
    for (uint64_t i = 0; i < tried && table->columns[column].list_depth == 0; i++)
        votes.rows_with_image +=
            vote_for_cell(&votes, index, cell_at(table, i * table->row_count / tried, column, arena), arena);
    PathPattern best = {0};
    for (const PathPattern *pattern = votes.at; pattern < votes.at + votes.count; pattern++)
        best = pattern->rows > best.rows ? *pattern : best;
    best.column = column;
    return best.rows * 10 > votes.rows_with_image * 9 ? best : (PathPattern){0};
}

// Numbers that are labels may be images' names as well, but they repeat. Whole names win a tie.
static PathPattern match_table(const Table *table, const Index *index, Arena *arena) {
    PathPattern best = {0};
    for (int column = 0; column < (int)table->column_count && table->column_count > 1; column++) {
        PathPattern pattern = match_column(table, column, index, arena);
        if (pattern.rows > 0 &&
            pattern.distinct + !pattern.after[0] > best.distinct + (best.rows && !best.after[0]) &&
            !(pattern.after[0] && naming_is_class(table->columns[column].name)))
            best = pattern;
    }
    return best;
}

typedef struct {
    const DataFile *file;
    TableOptions options;
    Table table;
    PathPattern pattern;
} Match;

static bool read_and_match(Match *match, const Index *index, Arena *arena, Error *error) {
    table_destroy(&match->table);
    match->pattern = table_read(&match->table, match->file->path, &match->options, error)
                         ? match_table(&match->table, index, arena)
                         : (PathPattern){0};
    return match->pattern.rows > 0;
}

static void name_columns(Match *match, int count, int path_column, Arena *arena) {
    const char **names = arena_alloc(arena, count, sizeof *names);
    for (int i = 0; i < count; i++)
        names[i] = i == path_column ? "file" : count == 2 ? "label" : arena_printf(arena, "column_%d", i + 1);
    match->options.columns = (Texts){names, count};
    match->options.in_paths = (Paths){names + path_column, 1};
}

// Only a table whose first rows name an image is read whole.
static bool find_match(Match *match, const Index *index, Arena *arena, Error *error) {
    match->options = (TableOptions){host_memory() / 4, .max_rows = 16 * ROWS_TRIED};
    if (read_and_match(match, index, arena, error)) {
        const char *header = tidy(match->table.columns[match->pattern.column].name, arena);
        if (vote_for_cell(&(Votes){0}, index, header, arena))
            name_columns(match, (int)match->table.column_count, match->pattern.column, arena);
    } else {
        name_columns(match, 2, 0, arena);
        if (!read_and_match(match, index, arena, &(Error){0}) || match->pattern.column != 0)
            return false;
        error->kind = ERROR_NONE;
    }
    match->options.max_rows = 0;
    return read_and_match(match, index, arena, error);
}

typedef struct {
    Files named;
    size_t rows, others; // that name a listed file; one that is not among the images that were matched
} Named;

static Named find_named(const Search *search, const Match *match, const Files *images) {
    Named found = {0};
    for (uint64_t row = 0; row < match->table.row_count; row++) {
        Arena arena = {0};
        const char *path =
            arena_printf(&arena, "%s%s%s", match->pattern.before,
                         cell_at(&match->table, row, match->pattern.column, &arena), match->pattern.after);
        const DataFile *file = files_look_up(&search->all, path);
        if (file) {
            files_push(search->arena, &found.named, file);
            found.rows++;
            found.others += !files_look_up(images, path);
        }
        arena_destroy(&arena);
    }
    if (found.named.count > 0)
        files_sort(&found.named);
    return found;
}

static bool has_labels(const Match *match) {
    for (const TableColumn *column = match->table.columns;
         column < match->table.columns + match->table.column_count; column++)
        if (naming_is_class(column->name) || naming_is_caption(column->name))
            return true;
    return text_starts_with(basename(match->file->path), "metadata.");
}

// A list of classes may be numbered as a few of the images are, and a list of sizes is no reason to give up
// class folders.
static bool is_about(const Search *search, const Match *match, const Named *found, const Files *images,
                     Error *error) {
    size_t under = 0, prefix = files_common_prefix(images);
    bool has_folders = false;
    for (size_t i = 0; i < images->count; i++) {
        under += text_starts_with(images->at[i].path, match->pattern.before);
        has_folders |= strchr(images->at[i].path + prefix, '/') != NULL;
    }
    bool are_numbers = match->table.columns[match->pattern.column].dtype != DTYPE_BYTES;
    // The other folders are classes, unless this one is called `images` or the like.
    const char *before = match->pattern.before;
    bool has_all = under * 10 > images->count * 9 || (strlen(before) > search->root_length &&
                                                      naming_is_image_folder(before + search->root_length));
    if (!has_all || (are_numbers && found->named.count * 20 <= under) || (has_folders && !has_labels(match)))
        return false;
    return found->rows * 2 > match->table.row_count ||
           REFUSE(error, "%s: only %zu of its %s name an image that is there", match->file->path, found->rows,
                  text_count(match->table.row_count, "row").chars);
}

static bool is_claimed(const Search *search, const DataFile *table) {
    for (size_t i = 0; i < search->found->split_count; i++)
        if (value_is(value_get(search->found->splits[i].source, "path"), table->path))
            return true;
    return false;
}

static Value *add_table(const Search *search, const char *name, const Match *match, Files named) {
    const char *path = match->file->path, *before = match->pattern.before,
               *column = arena_strdup(search->arena, match->table.columns[match->pattern.column].name);
    size_t folder = basename(path) - path;
    Value *source = search_add_split(search, search_free_name(search, name), format_table.name, "path",
                                     search_scalar(search, path)),
          *files = value_new(search->arena, VALUE_MAP, search->given->place),
          *columns = value_new(search->arena, VALUE_LIST, search->given->place);
    search_set(
        search, files, "image",
        search_scalar(search, arena_printf(search->arena, "%s{%s}%s",
                                           strncmp(before, path, folder) == 0 ? before + folder : before,
                                           column, match->pattern.after)));
    search_set(search, source, "files", files);
    for (int i = 0; i < match->options.columns.count; i++)
        value_append(search->arena, columns, NULL, search_scalar(search, match->options.columns.at[i]));
    if (columns->count > 0)
        search_set(search, source, "columns", columns);
    Split *split = &search->found->splits[search->found->split_count - 1];
    split->named_files = named;
    split->path_column = column;
    return source;
}

// A pipeline for each value of a column called `split`, if every one of them is a split's usual name.
static bool add_each_split(const Search *search, const Match *match, Files named) {
    int column = table_find_column(&match->table, "split");
    if (column < 0 || match->table.columns[column].list_depth > 0)
        return false;
    Paths values = where_list_values(&match->table, column, MAX_SPLITS + 1, search->arena);
    bool ok = values.count <= MAX_SPLITS;
    for (size_t i = 0; ok && i < values.count; i++)
        ok = naming_split(values.at[i]).meaning;
    for (size_t i = 0; ok && i < values.count; i++) {
        Value *where = value_new(search->arena, VALUE_MAP, search->given->place);
        search_set(search, where, "split", search_scalar(search, values.at[i]));
        search_set(search, add_table(search, naming_split(values.at[i]).meaning, match, named), "where",
                   where);
    }
    return ok;
}

static bool may_be_for(const char *own, const char *split, bool crosses) {
    if (!split)
        return !crosses;
    bool is_evaluation = naming_is_evaluation(split), is_own_evaluation = own && naming_is_evaluation(own);
    if (crosses)
        return own ? is_own_evaluation && !is_evaluation && !naming_is_test(own) : is_evaluation;
    return is_own_evaluation == is_evaluation && (!own || naming_is_test(own) == naming_is_test(split));
}

static bool try_table(const Search *search, const DataFile *file, const char *split, const Files *images,
                      const Index *index, bool crosses) {
    const char *own = naming_split(file->path + search->root_length).meaning;
    if (is_claimed(search, file) || !may_be_for(own, split, crosses))
        return false;
    Match match = {file};
    Error error = {0};
    Named found = {0};
    bool ok = find_match(&match, index, search->arena, &error);
    if (ok)
        found = find_named(search, &match, images);
    ok = ok && is_about(search, &match, &found, images, &error);
    const char *name = own ? own : split ? split : "train";
    // The pattern has one folder, which is wrong for some rows if each split has its own.
    bool has_one_folder = found.others == 0 && (own || !split);
    if (ok && !(has_one_folder && add_each_split(search, &match, found.named))) {
        add_table(search, name, &match, found.named);
        if (found.others > 0 || table_find_column(&match.table, "split") >= 0)
            log_warning(
                "%s seems to hold several splits, and the pipeline %s takes all its rows; choose some "
                "with `where`, or give each split a table of its own",
                file->path, name);
    }
    if (error.kind && !path_has_extension(file->path, ".txt") && !crosses)
        log_warning("not taking labels from %s", error.message);
    table_destroy(&match.table);
    return ok;
}

bool label_tables_add(const Search *search, const char *split, const Files *images, bool crosses) {
    Index index = index_images(images, search->arena);
    bool any = false;
    for (size_t i = 0; i < search->tables.count; i++)
        any |= try_table(search, &search->tables.at[i], split, images, &index, crosses);
    return any;
}
