#include "infeed/formats/table/row_files.h"

#include <string.h>

#include "base/parallel.h"
#include "base/progress.h"
#include "infeed/store/listing.h"
#include "infeed/store/path.h"

enum { MAX_FILES_LISTED = 2000000, ROWS_AT_ONCE = 256 };

bool row_files_add(RowFiles *files, const char *feature, const char *pattern, Arena *arena, Error *error) {
    RowFile file = {feature, pattern};
    const char *rest = pattern, *open;
    for (const char *close; (open = strchr(rest, '{')) && (close = strchr(open, '}')); rest = close + 1)
        *ARENA_PUSH(arena, file.pieces, file.piece_count) = (PathPiece){
            arena_strndup(arena, rest, open - rest), arena_strndup(arena, open + 1, close - open - 1)};
    if (file.piece_count == 0 || open)
        return REFUSE(error, "the path of \"%s\" must name a column in braces, as in \"train/{id}.jpg\"",
                      feature);
    if (text_is_url(pattern))
        return REFUSE(error, "the path of \"%s\" cannot be a URL; mount the bucket", feature);
    if (text_starts_with(pattern, "~/"))
        file.pieces->text = value_path(arena, value_scalar(arena, file.pieces->text, (ConfigLocation){0}));
    *ARENA_PUSH(arena, file.pieces, file.piece_count) = (PathPiece){rest};
    *ARENA_PUSH(arena, files->at, files->count) = file;
    return true;
}

static bool append(char path[PATH_MAX], size_t *length, const char *text) {
    size_t size = strlen(text);
    if (*length + size >= PATH_MAX)
        return false;
    memcpy(path + *length, text, size + 1);
    *length += size;
    return true;
}

bool row_files_path(const RowFiles *files, const RowFile *file, uint64_t row, char path[PATH_MAX]) {
    size_t length = 0, start = strlen(files->folder);
    bool ok = append(path, &length, files->folder);
    for (const PathPiece *piece = file->pieces; ok && piece < file->pieces + file->piece_count; piece++) {
        TableCell cell = {0};
        ok = append(path, &length, piece->text) &&
             (!piece->column || (table_next_cell(files->table, row, piece->number, &cell) && cell.size > 0 &&
                                 append(path, &length, cell.text)));
    }
    if (!ok)
        return false;
    path_use_slashes(path + start);
    if (path[start] == '/')
        memmove(path, path + start, length - start + 1);
    return true;
}

typedef struct {
    RowFiles *files;
    _Atomic uint64_t inodes_hash;
    ProgressBar bar;
} Listing;

static bool list_some(void *untyped, size_t number, Error *error) {
    Listing *listing = untyped;
    const RowFiles *files = listing->files;
    uint64_t first = number * ROWS_AT_ONCE, inodes_hash = 0;
    uint64_t count = min64(ROWS_AT_ONCE, (int64_t)(files->listed_rows - first));
    char path[PATH_MAX];
    for (uint64_t row = first; row < first + count; row++) {
        for (const RowFile *file = files->at; file < files->at + files->count; file++) {
            DataFile found = {path, .modified_ns = FILE_IS_MISSING};
            if (row_files_path(files, file, row, path) && !files_stat_if_there(&found, &inodes_hash, error))
                return false;
            file->listed[row] = (struct FileVersion){found.size, found.modified_ns};
        }
    }
    listing->inodes_hash += inodes_hash;
    progress_add(&listing->bar, count * files->count);
    return true;
}

bool row_files_list(RowFiles *files, Arena *arena, Error *error) {
    if (files->count == 0)
        return true;
    files->listed_rows = min64((int64_t)files->table->row_count, MAX_FILES_LISTED / (int64_t)files->count);
    for (RowFile *file = files->at; file < files->at + files->count; file++) {
        const char *use = arena_printf(arena, "the path of \"%s\"", file->feature);
        for (PathPiece *piece = file->pieces; piece->column; piece++)
            if (!table_find_plain_column(files->table, piece->column, use, &piece->number, arena, error))
                return false;
        file->listed = arena_alloc(arena, files->listed_rows, sizeof *file->listed);
    }
    Listing listing = {files};
    progress_begin(&listing.bar, "listing files", files->listed_rows * files->count);
    bool ok = parallel_each(ceil_div((int64_t)files->listed_rows, ROWS_AT_ONCE), list_some, &listing, error);
    progress_end(&listing.bar);
    files->inodes_hash = listing.inodes_hash;
    for (RowFile *file = files->at; ok && file < files->at + files->count; file++) {
        files->sizes_hash = text_hash(file->feature, files->sizes_hash);
        for (uint64_t row = 0; row < files->listed_rows; row++) {
            file->missing_count += file->listed[row].modified_ns == FILE_IS_MISSING;
            files->sizes_hash = mix64(files->sizes_hash + (uint64_t)file->listed[row].size + 1);
            files->bytes = size_add(files->bytes, file->listed[row].size);
        }
    }
    return ok;
}
