#include "infeed/inspect/unused_files.h"

#include <stdlib.h>
#include <string.h>

#include "infeed/formats/detection/yolo_names.h"
#include "infeed/formats/formats.h"
#include "infeed/formats/image_folder.h"
#include "infeed/inspect/naming.h"
#include "infeed/store/listing.h"
#include "infeed/store/path.h"

enum { MAX_NAMED_IN_GROUP = 3, MAX_LINES = 40, MAX_DEPTH = 4, MAX_EXTENSION = 10 };

typedef struct {
    uint64_t *at;
    size_t count;
} Hashes;

static int compare_hashes(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static bool contains(const Hashes *sorted, uint64_t hash) {
    return bsearch(&hash, sorted->at, sorted->count, sizeof hash, compare_hashes);
}

static uint64_t hash_path(const DataFile *file) {
    return text_hash(file->path, 0);
}

static uint64_t hash_size_and_date(const DataFile *file) {
    return mix64(mix64(file->size) + file->modified_ns);
}

static uint64_t hash_inode(const DataFile *file) {
    uint64_t hash = 0;
    return !file->object && files_stat(file->path, &(DataFile){0}, &hash, &(Error){0}) ? hash
                                                                                       : hash_path(file);
}

// Of the files in two lists. With `like`, only of those whose size and date are in it.
static Hashes hash_files(const Files lists[2], uint64_t (*hash)(const DataFile *), const Hashes *like,
                         Arena *arena) {
    Hashes hashes = {arena_alloc(arena, lists[0].count + lists[1].count + 1, sizeof *hashes.at)};
    for (const Files *list = lists; list < lists + 2; list++)
        for (size_t i = 0; i < list->count; i++)
            if (!like || contains(like, hash_size_and_date(&list->at[i])))
                hashes.at[hashes.count++] = hash(&list->at[i]);
    qsort(hashes.at, hashes.count, sizeof *hashes.at, compare_hashes);
    return hashes;
}

static void remove_files(Files *files, uint64_t (*hash)(const DataFile *), Hashes used) {
    size_t kept = 0;
    for (size_t i = 0; i < files->count; i++)
        if (used.count == 0 || !contains(&used, hash(&files->at[i])))
            files->at[kept++] = files->at[i];
    files->count = kept;
}

// Such a file holds no sample, so the source does not list it.
static bool describes(const DataFile *file, const Source *source, Arena *arena) {
    const char *name = basename(file->path), *extension = path_extension(name);
    YoloNames names = {0};
    if (strcmp(source->format, format_tfds.name) == 0)
        return strcmp(name, TFDS_INFO_NAME) == 0 || strcmp(name, "label.labels.txt") == 0;
    return strcmp(source->format, format_yolo.name) == 0 && source->classes.count > 0 &&
           (strcmp(name, YOLO_CLASSES_NAME) == 0 || !strcasecmp(extension, ".yaml") ||
            !strcasecmp(extension, ".yml")) &&
           yolo_names_read(file->path, arena, &names, &(Error){0}) &&
           names.classes.count == source->classes.count;
}

void unused_files_subtract(Files *files, const Split *split, const Source *source, const Survey *survey) {
    Arena arena = {0};
    const Files used[] = {source->files, split->path_column ? split->named_files : source->attached};
    remove_files(files, hash_path, hash_files(used, hash_path, NULL, &arena));
    // Links give a file several paths. Comparing sizes and dates first spares most files another stat.
    Hashes left = hash_files((Files[2]){*files}, hash_size_and_date, NULL, &arena);
    remove_files(files, hash_inode, hash_files(used, hash_inode, &left, &arena));
    size_t kept = 0;
    for (size_t i = 0; i < files->count; i++)
        if (!describes(&files->at[i], source, &arena) &&
            !(survey->reads_image_files && image_folder_takes(files->at[i].path)))
            files->at[kept++] = files->at[i];
    files->count = kept;
    arena_destroy(&arena);
}

typedef struct {
    const char *name, *extension;
    size_t folder_length; // of the part of the name that its group shares
} Entry;

static int compare_groups(const Entry *a, const Entry *b) {
    int order = memcmp(a->name, b->name, min64((int64_t)a->folder_length, (int64_t)b->folder_length));
    order = order ? order : (int)a->folder_length - (int)b->folder_length;
    return order ? order : strcmp(a->extension, b->extension);
}

static int compare_entries(const void *a, const void *b) {
    int order = compare_groups(a, b);
    return order ? order : strcmp(((const Entry *)a)->name, ((const Entry *)b)->name);
}

// Gives up after `limit` lines.
static Paths describe_groups(Entry *entries, size_t count, int depth, size_t limit, Arena *arena) {
    for (Entry *entry = entries; entry < entries + count; entry++) {
        const char *rest = entry->name;
        for (int i = 0; i < depth && strchr(rest, '/'); i++)
            rest = strchr(rest, '/') + 1;
        entry->folder_length = rest - entry->name;
    }
    qsort(entries, count, sizeof *entries, compare_entries);
    Paths lines = {0};
    for (const Entry *first = entries, *end; first < entries + count && lines.count <= limit; first = end) {
        for (end = first; end < entries + count && compare_groups(first, end) == 0;)
            end++;
        if (end - first > MAX_NAMED_IN_GROUP)
            *ARENA_PUSH(arena, lines.at, lines.count) =
                arena_printf(arena, "%s and %td more like %.*s*%s", first->name, end - first - 1,
                             (int)first->folder_length, first->name, first->extension);
        else
            for (const Entry *entry = first; entry < end; entry++)
                *ARENA_PUSH(arena, lines.at, lines.count) = entry->name;
    }
    return lines;
}

Paths unused_files_describe(const Files *files, size_t root_length, Arena *arena) {
    Entry *entries = arena_alloc(arena, files->count + 1, sizeof *entries);
    for (size_t i = 0; i < files->count; i++) {
        const char *name = files->at[i].path + root_length, *extension = path_extension(name);
        // What follows the dot in a shard's name is not a kind of file.
        entries[i] = (Entry){name + (*name == '/'), strlen(extension) > MAX_EXTENSION ? "" : extension};
    }
    for (int depth = MAX_DEPTH; depth > 0; depth--) {
        Paths lines = describe_groups(entries, files->count, depth, MAX_LINES, arena);
        if (lines.count <= MAX_LINES)
            return lines;
    }
    return describe_groups(entries, files->count, 0, SIZE_MAX, arena);
}
