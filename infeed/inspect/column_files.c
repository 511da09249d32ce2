#include "infeed/inspect/column_files.h"

#include <string.h>

#include "base/log.h"
#include "infeed/formats/columns/hugging_face.h"
#include "infeed/formats/formats.h"
#include "infeed/inspect/naming.h"
#include "infeed/store/listing.h"
#include "infeed/store/path.h"

// A survey indexes every column of the files that it looks at, and may copy some to the cache folder.
#define SURVEYED_BYTES (256 * MIB)
enum { SURVEYED_FILES = 8 };

static const char *extension_of(const Search *search, const Format *format) {
    return arena_printf(search->arena, ".%s", format->name);
}

// A repository's shards may be smaller than the images that they name, or be Git LFS's pointers.
const Format *column_files_format(const Search *search) {
    const Format *const both[] = {&format_parquet, &format_arrow}, *guess = search->format;
    if (guess == both[0] || guess == both[1])
        return guess;
    for (size_t kind = 0; kind < COUNT_OF(both) && (!guess || guess == &format_image_folder); kind++) {
        const char *extension = extension_of(search, both[kind]);
        for (const DataFile *file = search->all.at; file < search->all.at + search->all.count; file++)
            if (path_has_extension(file->path, extension) && (!guess || strstr(basename(file->path), "-of-")))
                return both[kind];
    }
    return NULL;
}

static bool chooses_only(const Search *search, const Value *path, const char *split, const Files *files) {
    Files chosen = {0};
    Error ignored;
    bool same =
        files_find(path, search->remote, search->arena, &chosen, &ignored) &&
        hugging_face_choose_files(&chosen, path, split, extension_of(search, search->format), &ignored) &&
        chosen.count == files->count;
    for (size_t i = 0; same && i < files->count; i++)
        same = strcmp(chosen.at[i].path, files->at[i].path) == 0;
    return same;
}

static void add_source(const Search *search, const char *name, const char *split, const Files *files) {
    const char *folder =
        arena_strndup(search->arena, files->at->path, max64((int64_t)files_common_prefix(files) - 1, 1));
    Value *const paths[] = {search_whole_path(search), search_scalar(search, folder)};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        if (!chooses_only(search, paths[i], split, files))
            continue;
        Value *source = search_add_split(search, name, search->format->name, "path", paths[i]);
        if (split)
            search_set(search, source, "split", search_scalar(search, split));
        return;
    }
    search_add_shards(search, name, files);
}

static void add_split(const Search *search, const char *name, const char *split, const Files *files) {
    add_source(search, search_free_name(search, name), split, files);
    size_t count =
        clamp64(SURVEYED_BYTES / (files_total_size(files) / (int64_t)files->count + 1), 1, SURVEYED_FILES);
    if (count >= files->count)
        return;
    Value *paths = value_new(search->arena, VALUE_LIST, search->given->place),
          *source = value_new(search->arena, VALUE_MAP, search->given->place);
    for (size_t i = 0; i < count; i++)
        value_append(search->arena, paths, NULL,
                     search_scalar(search, files->at[i * files->count / count].path));
    search_set(search, source, "format", search_scalar(search, search->format->name));
    search_set(search, source, "path", paths);
    search->found->splits[search->found->split_count - 1].some_files = source;
}

typedef struct {
    FileSplit split;
    Files files;
} Part;

static int preference(const FileSplit *split) {
    return 2 * (strstr(split->group, "default/") != NULL) + !naming_is_evaluation(split->name);
}

// A repository may have hundreds of configurations, each with the same splits. NULL if there is only one.
static const Part *choose_configuration(const Part *parts, size_t count) {
    const Part *best = NULL;
    bool has_several = false;
    for (const Part *part = parts; part < parts + count; part++) {
        for (const Part *other = parts; other < part; other++)
            has_several |= text_equal(other->split.name, part->split.name);
        if (part->split.name && (!best || preference(&part->split) > preference(&best->split)))
            best = part;
    }
    return has_several ? best : NULL;
}

bool column_files_add(const Search *search, Error *error) {
    Files data = {0};
    for (size_t i = 0; i < search->all.count; i++)
        files_push(search->arena, &data, &search->all.at[i]);
    hugging_face_keep_data(&data, extension_of(search, search->format));
    const FileSplit *splits = hugging_face_splits(&data, false, search->arena, error);
    if (!splits)
        return false;
    Part *parts = NULL;
    size_t count = 0;
    for (size_t file = 0; file < data.count; file++) {
        size_t i = 0;
        while (i < count && !(text_equal(parts[i].split.name, splits[file].name) &&
                              strcmp(parts[i].split.group, splits[file].group) == 0))
            i++;
        if (i == count)
            *ARENA_PUSH(search->arena, parts, count) = (Part){splits[file]};
        files_push(search->arena, &parts[i].files, &data.at[file]);
    }
    if (count == 1) {
        const char *word = naming_split(data.at->path + search->root_length).meaning;
        add_split(search, word ? word : "train", NULL, &data);
        return true;
    }
    const Part *chosen = choose_configuration(parts, count);
    if (chosen)
        log_warning("there are several configurations or versions here; the starter takes that of %s, so "
                    "inspect another's folder for its own",
                    chosen->files.at->path);
    for (const Part *part = parts; part < parts + count; part++)
        if (!chosen || strcmp(part->split.group, chosen->split.group) == 0)
            add_split(search, part->split.name ? part->split.name : "other", part->split.name, &part->files);
    return true;
}
