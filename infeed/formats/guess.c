#include "infeed/formats/guess.h"

#include <jansson.h>
#include <string.h>

#include "infeed/store/path.h"

enum { MAX_FILES_TRIED = 64 };

static const Format *guess_head(Bytes head) {
    const Format *const *format = formats;
    while (*format && !((*format)->recognises && (*format)->recognises(head)))
        format++;
    return *format;
}

const Format *guess_file(DataFile *file) {
    Scanner scanner;
    Error ignored;
    Bytes head;
    uint8_t inflated[SCANNER_HEAD];
    const Format *format = NULL;
    if (scanner_open(&scanner, file, &ignored) && scanner_head(&scanner, &head, &ignored)) {
        format = guess_head(head);
        if (!format && scanner_looks_deflated(head))
            format = guess_head(scanner_inflate_head(&scanner, inflated));
    }
    scanner_close(&scanner);
    // An .npz file starts like any zip file, and can only be read whole.
    bool is_npz = file->size > 0 && strcmp(path_extension(file->path), ".npz") == 0;
    return !format && is_npz ? &format_files : format;
}

Paths guess_tfds_splits(DataFile *file, Arena *arena) {
    Paths names = {0};
    Bytes text;
    if (strcmp(basename(file->path), TFDS_INFO_NAME) != 0 || !file_load(file, arena, &text, &(Error){0}))
        return names;
    json_t *info = json_loadb((const char *)text.data, text.size, 0, NULL),
           *splits = json_object_get(info, "splits");
    for (size_t i = 0; i < json_array_size(splits); i++) {
        const json_t *split = json_array_get(splits, i);
        const char *name = json_string_value(json_object_get(split, "name"));
        if (name && json_array_size(json_object_get(split, "shardLengths")) > 0)
            *ARENA_PUSH(arena, names.at, names.count) = arena_strdup(arena, name);
    }
    json_decref(info);
    return names;
}

const Format *guess_files(const Files *files) {
    int64_t bytes[MAX_FORMATS] = {0};
    int best = 0;
    size_t step = files->count / MAX_FILES_TRIED + 1;
    for (size_t first = 0; first < files->count; first += step) {
        // At even steps, it could meet only the small file that lies beside each shard.
        size_t i = first + mix64(first) % (size_t)min64((int64_t)step, (int64_t)(files->count - first));
        const Format *format = guess_file(&files->at[i]);
        for (int kind = 0; formats[kind]; kind++) {
            bytes[kind] += formats[kind] == format ? files->at[i].size : 0;
            best = bytes[kind] > bytes[best] ? kind : best;
        }
    }
    if (bytes[best] > 0)
        return formats[best];
    // A few shards among many other files are easily missed.
    DataFile *largest = NULL;
    for (DataFile *file = files->at; file < files->at + files->count; file++)
        largest = largest && largest->size >= file->size ? largest : file;
    return largest ? guess_file(largest) : NULL;
}

void guess_advise(DataFile *file, const Format *given, Error *error) {
    const Format *format = guess_file(file);
    Error cause = *error;
    Arena arena = {0};
    if (guess_tfds_splits(file, &arena).count > 0)
        format = &format_tfds;
    arena_destroy(&arena);
    if (format && format != given)
        error_format(error, cause.kind, "%s; it looks like `format: %s`", cause.message, format->name);
}
