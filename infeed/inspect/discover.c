#include "infeed/inspect/discover.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "infeed/formats/image_folder.h"
#include "infeed/guess.h"
#include "infeed/inspect/naming.h"
#include "infeed/store/listing.h"
#include "transforms/npy.h"

typedef struct {
    Arena *arena;
    const Value *given;
    Files all;
    const Format *format;
    size_t root_length; // the names above the given folder say nothing about the data
    Discovery *found;
    Remote *remote;
} Search;

typedef struct {
    const char *name;
    Files files;
} Group;

// The lengths of what some paths share before and after the part that a * stands for.
typedef struct {
    size_t before, after;
} Pattern;

static const char *extension_of(const char *path) {
    const char *dot = strrchr(basename(path), '.');
    return dot ? dot : "";
}

static bool has_extension(const DataFile *file, const char *extension) {
    return strcasecmp(extension_of(file->path), extension) == 0;
}

static Value *scalar(const Search *search, const char *text) {
    return value_scalar(search->arena, text, search->given->place);
}

static void set(const Search *search, Value *map, const char *key, Value *value) {
    value_append(search->arena, map, scalar(search, key), value);
}

static Value *add_split(const Search *search, const char *name, const Format *format, const char *key,
                        Value *value) {
    Discovery *found = search->found;
    Value *source = value_new(search->arena, VALUE_MAP, search->given->place);
    set(search, source, "format", scalar(search, format->name));
    set(search, source, key, value);
    *ARENA_PUSH(search->arena, found->splits, found->split_count) = (Split){name, source};
    return source;
}

static Value *whole_path(const Search *search) {
    return scalar(search, value_path(search->arena, search->given));
}

// The * takes whole numbers, so that it stands for the same in an image's pattern as in its mask's.
static Pattern pattern_of(const Files *files) {
    const char *first = files->at[0].path;
    size_t length = strlen(first), shortest = length;
    Pattern pattern = {length - strlen(extension_of(first)), length};
    for (const DataFile *file = files->at; file < files->at + files->count; file++) {
        size_t size = strlen(file->path), before = 0, after = 0;
        shortest = size < shortest ? size : shortest;
        while (before < pattern.before && file->path[before] == first[before])
            before++;
        while (after < pattern.after && after < size &&
               file->path[size - after - 1] == first[length - after - 1])
            after++;
        pattern = (Pattern){before, after};
    }
    if (pattern.after > shortest - pattern.before)
        pattern.after = shortest - pattern.before;
    while (pattern.before > 0 && isdigit((unsigned char)first[pattern.before - 1]))
        pattern.before--;
    while (isdigit((unsigned char)first[length - pattern.after]))
        pattern.after--;
    return pattern;
}

static Value *glob_of(const Search *search, const Files *files) {
    Pattern pattern = pattern_of(files);
    const char *first = files->at[0].path;
    return scalar(search, arena_printf(search->arena, "%.*s*%s", (int)pattern.before, first,
                                       first + strlen(first) - pattern.after));
}

// Empty files may match too, as they hold no sample.
static bool matches_only(const Search *search, const Value *glob, const Files *files) {
    Files matches = {0};
    Error ignored;
    size_t found = 0;
    if (!files_find(glob, search->remote, search->arena, &matches, &ignored))
        return false;
    for (const DataFile *match = matches.at; match < matches.at + matches.count; match++) {
        if (found < files->count && strcmp(match->path, files->at[found].path) == 0)
            found++;
        else if (match->size > 0)
            return false;
    }
    return found == files->count;
}

static void add_shards(const Search *search, const char *name, const Files *shards) {
    Value *path = shards->count == search->all.count ? whole_path(search)
                  : shards->count == 1               ? scalar(search, shards->at[0].path)
                                                     : glob_of(search, shards);
    if (!matches_only(search, path, shards)) {
        path = value_new(search->arena, VALUE_LIST, search->given->place);
        for (size_t i = 0; i < shards->count; i++)
            value_append(search->arena, path, NULL, scalar(search, shards->at[i].path));
    }
    add_split(search, name, search->format, "path", path);
}

static bool add_files(const Search *search, const char *name, const Files *images, const Files *masks,
                      Error *error) {
    Value *patterns = value_new(search->arena, VALUE_MAP, search->given->place);
    for (int i = 0; i < (masks ? 2 : 1); i++) {
        const Files *files = i ? masks : images;
        Value *glob = glob_of(search, files);
        if (!matches_only(search, glob, files))
            return REFUSE(
                error,
                "this needs `format: files`, but no pattern with one * matches only the %s like %s; "
                "write the source by hand, with `keys` to pick the samples",
                i ? "masks" : "images", files->at[0].path);
        set(search, patterns, i ? "mask" : "image", glob);
    }
    add_split(search, name, &format_files, "patterns", patterns);
    return true;
}

// What the * stands for, or else the file's name without its extension.
static const char *key_of(Arena *arena, const char *path, const Pattern *pattern) {
    if (pattern)
        return arena_strndup(arena, path + pattern->before, strlen(path) - pattern->before - pattern->after);
    return arena_strndup(arena, basename(path), strlen(basename(path)) - strlen(extension_of(path)));
}

static bool most_masks_pair(Arena *arena, const Files *images, const Files *masks, bool by_pattern) {
    Pattern of_images = pattern_of(images), of_masks = pattern_of(masks);
    const char **keys = arena_alloc(arena, images->count, sizeof *keys);
    for (size_t i = 0; i < images->count; i++)
        keys[i] = key_of(arena, images->at[i].path, by_pattern ? &of_images : NULL);
    Paths sorted = {keys, images->count};
    paths_sort(&sorted);
    size_t paired = 0;
    for (size_t i = 0; i < masks->count; i++) {
        const char *key = key_of(arena, masks->at[i].path, by_pattern ? &of_masks : NULL);
        paired += paths_contain(&sorted, key);
    }
    return paired * 2 > masks->count;
}

// Masks are told by their names, or by being the PNG files that have another image's name in one folder.
static bool find_pairs(const Search *search, const Files *files, Files *images, Files *masks) {
    size_t folder_length = files_common_prefix(files);
    for (int by_name = 1; by_name >= 0; by_name--) {
        *images = *masks = (Files){0};
        for (const DataFile *file = files->at; file < files->at + files->count; file++) {
            const char *name = file->path + folder_length;
            if (!by_name && strchr(name, '/'))
                return false;
            bool is_mask = by_name ? naming_is_mask(name) : has_extension(file, ".png");
            files_push(search->arena, is_mask ? masks : images, file);
        }
        if (images->count > 0 && masks->count > 0 &&
            (most_masks_pair(search->arena, images, masks, false) ||
             (by_name && most_masks_pair(search->arena, images, masks, true))))
            return true;
    }
    return false;
}

static bool read_array_header(DataFile *file, NpyHeader *header) {
    Scanner scanner;
    Error ignored;
    Bytes start = {.size = min64(file->size, NPY_LONGEST_HEADER)};
    bool ok = scanner_open(&scanner, file, &ignored) &&
              (start.data = scanner_at(&scanner, 0, (int64_t)start.size, &ignored)) &&
              npy_read_header(header, start, file->size, &ignored);
    scanner_close(&scanner);
    return ok;
}

// Nothing in a file says whether its first axis counts samples, so this goes by what is usual.
static bool arrays_are_stacks(const Files *files, const Files *masks) {
    enum { MOST_CHANNELS = 4 };
    NpyHeader first, other;
    if (!read_array_header(files->at, &first))
        return has_extension(files->at, ".npy"); // whose reader says what is wrong
    for (size_t i = 0; i < files->count; i++) {
        if (!read_array_header(&files->at[i], &other))
            continue;
        other.shape.sizes[0] = first.shape.sizes[0];
        if (other.is_fortran_order || !shape_equal(&other.shape, &first.shape))
            return false;
    }
    int rank = first.shape.rank;
    if (masks && files->count > 1)
        return false;
    if (masks && read_array_header(masks->at, &other))
        return other.shape.rank < 3;
    if (files->count == 1 || naming_is_shard(basename(files->at[0].path)) || rank < 3 || rank > 4)
        return true;
    return rank == 4 && first.shape.sizes[0] > MOST_CHANNELS &&
           (first.shape.sizes[3] == 1 || first.shape.sizes[3] == 3);
}

// The folder that is named for the split, if all the files are in it.
static const char *split_folder(const Search *search, const Files *files) {
    const char *first = files->at[0].path, *word = naming_split(first + search->root_length).place,
               *slash = word ? strchr(word, '/') : NULL;
    return slash && (size_t)(slash - first) < files_common_prefix(files)
               ? arena_strndup(search->arena, first, slash - first)
               : NULL;
}

static bool add_group(const Search *search, const Group *group, bool is_alone, Error *error) {
    Files images, masks;
    bool is_array = search->format == &format_npy || search->format == &format_files;
    if (!is_array && search->format->scan) {
        add_shards(search, group->name, &group->files);
        return true;
    }
    bool is_paired = find_pairs(search, &group->files, &images, &masks);
    if (!is_paired)
        images = group->files;
    if (is_array && arrays_are_stacks(&images, is_paired ? &masks : NULL)) {
        for (size_t i = 0; is_paired && i < masks.count; i++)
            files_push(search->arena, &search->found->skipped, &masks.at[i]);
        add_shards(search, group->name, &images);
        return true;
    }
    const char *folder = split_folder(search, &images);
    if (is_paired || is_array || !(folder || is_alone))
        return add_files(search, group->name, &images, is_paired ? &masks : NULL, error);
    add_split(search, group->name, search->format, "path",
              folder ? scalar(search, folder) : whole_path(search));
    return true;
}

static bool holds_samples(const Search *search, DataFile *file) {
    // There can be millions of images, too many to open.
    return search->format == &format_image_folder ? image_folder_takes(file->path)
                                                  : guess_file(file) == search->format;
}

static bool add_groups(const Search *search, Error *error) {
    Group *groups = NULL;
    size_t count = 0;
    Files data = {0}, unnamed = {0};
    for (DataFile *file = search->all.at; file < search->all.at + search->all.count; file++) {
        bool is_data = holds_samples(search, file);
        files_push(search->arena, is_data ? &data : &search->found->skipped, file);
        if (!is_data)
            continue;
        const char *name = naming_split(file->path + search->root_length).meaning;
        size_t i = 0;
        while (name && i < count && strcmp(groups[i].name, name) != 0)
            i++;
        if (name && i == count)
            *ARENA_PUSH(search->arena, groups, count) = (Group){.name = name};
        files_push(search->arena, name ? &groups[i].files : &unnamed, file);
    }
    if (data.count == 0)
        return REFUSE(error, "%s is an image, but its extension does not say so", search->all.at[0].path);
    // A train and a test tube are also classes, so among images the words must be the rule.
    bool are_images = search->format == &format_image_folder;
    if (count == 0 || (are_images && unnamed.count > 0 && (count == 1 || unnamed.count * 2 >= data.count)))
        return add_group(search, &(Group){"train", data}, true, error);
    if (!are_images && unnamed.count > 0)
        *ARENA_PUSH(search->arena, groups, count) = (Group){"other", unnamed};
    for (size_t i = 0; are_images && i < unnamed.count; i++)
        files_push(search->arena, &search->found->skipped, &unnamed.at[i]);
    for (size_t i = 0; i < count; i++)
        if (!add_group(search, &groups[i], count == 1, error))
            return false;
    return true;
}

static int rank_of(const Split *split) {
    return naming_is_evaluation(split->name) ? 2 : !naming_split(split->name).meaning;
}

static int compare_splits(const void *a, const void *b) {
    int order = rank_of(a) - rank_of(b);
    return order ? order : strcmp(((const Split *)a)->name, ((const Split *)b)->name);
}

static bool is_under(const char *path, const char *folder) {
    size_t length = strlen(folder);
    return text_starts_with(path, folder) &&
           (length == 0 || folder[length - 1] == '/' || path[length] == '/');
}

// An image folder counts what it skips under its own path.
static void leave_skipped_to_folders(Discovery *found) {
    size_t kept = 0;
    for (const DataFile *file = found->skipped.at; file < found->skipped.at + found->skipped.count; file++) {
        bool is_counted = false;
        for (const Split *split = found->splits; split < found->splits + found->split_count; split++)
            is_counted |= value_is(value_get(split->source, "format"), format_image_folder.name) &&
                          is_under(file->path, value_get(split->source, "path")->text);
        if (!is_counted)
            found->skipped.at[kept++] = *file;
    }
    found->skipped.count = kept;
}

bool discover(Discovery *discovery, const Value *path, Remote *remote, Arena *arena, Error *error) {
    Search search = {arena, path, .found = discovery, remote};
    Paths tfds_splits = {0};
    *discovery = (Discovery){0};
    if (!files_find(path, remote, arena, &search.all, error))
        return false;
    const DataFile *first = search.all.at;
    const char *root = value_path(arena, path);
    bool is_folder = text_starts_with(first->path, root) && strcmp(first->path, root) != 0;
    search.root_length = is_folder ? strlen(root) : files_common_prefix(&search.all);
    for (size_t i = 0; i < search.all.count && tfds_splits.count == 0; i++)
        tfds_splits = guess_tfds_splits(&search.all.at[i], arena);
    for (size_t i = 0; i < tfds_splits.count; i++)
        set(&search, add_split(&search, tfds_splits.at[i], &format_tfds, "path", whole_path(&search)),
            "split", scalar(&search, tfds_splits.at[i]));
    if (tfds_splits.count == 0) {
        search.format = guess_files(&search.all);
        if (!search.format)
            return REFUSE(error, "%s%s; `infeedd help sources` lists the formats", first->path,
                          first->size ? " is in no known format" : " is empty");
        if (!add_groups(&search, error))
            return false;
    }
    leave_skipped_to_folders(discovery);
    qsort(discovery->splits, discovery->split_count, sizeof(Split), compare_splits);
    return true;
}
