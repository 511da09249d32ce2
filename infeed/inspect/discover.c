#include "infeed/inspect/discover.h"

#include <stdlib.h>
#include <string.h>

#include "infeed/formats/guess.h"
#include "infeed/formats/image_folder.h"
#include "infeed/inspect/annotations.h"
#include "infeed/inspect/column_files.h"
#include "infeed/inspect/label_tables.h"
#include "infeed/inspect/naming.h"
#include "infeed/store/listing.h"
#include "infeed/store/path.h"
#include "transforms/codecs/npy.h"

typedef struct {
    const char *name;
    Files files;
    bool has_table;
} Group;

static bool add_files(const Search *search, const char *name, const Files *images, const char *feature,
                      const Files *paired, Error *error) {
    Value *patterns = value_new(search->arena, VALUE_MAP, search->given->place);
    for (int i = 0; i < (paired ? 2 : 1); i++) {
        const Files *files = i ? paired : images;
        Value *glob = search_glob(search, files);
        if (!search_matches_only(search, glob, files))
            return REFUSE(
                error,
                "this needs `format: files`, but no pattern with one * matches only the %ss like %s; "
                "write the source by hand, with `keys` to pick the samples",
                i ? feature : "image", files->at[0].path);
        search_set(search, patterns, i ? feature : "image", glob);
    }
    search_add_split(search, name, format_files.name, "patterns", patterns);
    return true;
}

// What the * stands for, or else the file's name without its extension.
static const char *key_of(Arena *arena, const char *path, const Pattern *pattern) {
    if (pattern)
        return arena_strndup(arena, path + pattern->before, strlen(path) - pattern->before - pattern->after);
    return arena_strndup(arena, basename(path), strlen(basename(path)) - strlen(path_extension(path)));
}

static bool most_masks_pair(Arena *arena, const Files *images, const Files *masks, bool by_pattern) {
    Pattern of_images = search_pattern(images), of_masks = search_pattern(masks);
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
            bool is_mask = by_name ? naming_is_mask(name) : path_has_extension(file->path, ".png");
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
    enum { MAX_CHANNELS = 4 };
    NpyHeader first, other;
    if (!read_array_header(files->at, &first))
        return path_has_extension(files->at->path, ".npy"); // whose reader says what is wrong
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
    return rank == 4 && first.shape.sizes[0] > MAX_CHANNELS &&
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

static void add_yolo(const Search *search, const Group *group) {
    const char *first = group->files.at[0].path;
    search_add_split(
        search, group->name, "yolo", "path",
        search_scalar(search, arena_strndup(search->arena, first, files_common_prefix(&group->files) - 1)));
}

// Text-to-image sets keep a.txt beside a.jpg. Darknet does too, but its files hold only numbers.
static bool add_captioned(const Search *search, const Group *group) {
    enum { MAX_CAPTION = 64 * 1024 };
    Files captions = {0};
    for (const DataFile *image = group->files.at; image < group->files.at + group->files.count; image++) {
        int stem = (int)(path_extension(image->path) - image->path);
        const DataFile *caption =
            files_look_up(&search->all, arena_printf(search->arena, "%.*s.txt", stem, image->path));
        if (!caption)
            return false;
        files_push(search->arena, &captions, caption);
    }
    files_sort(&captions);
    Bytes text;
    return captions.at->size <= MAX_CAPTION && file_load(captions.at, search->arena, &text, &(Error){0}) &&
           strspn((const char *)text.data, "0123456789.e- \t\r\n") < text.size &&
           add_files(search, group->name, &group->files, "caption", &captions, &(Error){0});
}

static bool add_group(const Search *search, const Group *group, bool is_alone, Error *error) {
    Files images, masks;
    bool is_array = search->format == &format_npy || search->format == &format_files;
    if (!is_array && search->format->scan) {
        search_add_shards(search, group->name, &group->files);
        return true;
    }
    if (!is_array && annotations_are_yolo(&group->files, search->remote, search->arena)) {
        add_yolo(search, group);
        return true;
    }
    bool is_paired = find_pairs(search, &group->files, &images, &masks);
    if (!is_paired)
        images = group->files;
    if (is_array && arrays_are_stacks(&images, is_paired ? &masks : NULL)) {
        search_add_shards(search, group->name, &images);
        return true;
    }
    if (!is_array && !is_paired && add_captioned(search, group))
        return true;
    const char *folder = split_folder(search, &images);
    if (is_paired || is_array || !(folder || is_alone))
        return add_files(search, group->name, &images, "mask", is_paired ? &masks : NULL, error);
    search_add_split(search, group->name, search->format->name, "path",
                     folder ? search_scalar(search, folder) : search_whole_path(search));
    return true;
}

// Masks and boxes are the labels where there are any.
static bool may_have_table(const Search *search, const Group *group) {
    Files images, masks;
    return search->tables.count > 0 && search->format == &format_image_folder &&
           (search->only_tables || (!annotations_are_yolo(&group->files, search->remote, search->arena) &&
                                    !find_pairs(search, &group->files, &images, &masks)));
}

static bool add_each(const Search *search, Group *groups, size_t count, bool is_everything, Error *error) {
    for (int crosses = 0; crosses <= 1; crosses++)
        for (Group *group = groups; group < groups + count; group++)
            group->has_table |=
                may_have_table(search, group) &&
                label_tables_add(search, is_everything ? NULL : group->name, &group->files, crosses);
    for (const Group *group = groups; group < groups + count && !search->only_tables; group++)
        if (!group->has_table &&
            !add_group(search, &(Group){search_free_name(search, group->name), group->files}, count == 1,
                       error))
            return false;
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
        if (!holds_samples(search, file))
            continue;
        files_push(search->arena, &data, file);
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
        return add_each(search, &(Group){"train", data}, 1, true, error);
    if (!are_images && unnamed.count > 0)
        *ARENA_PUSH(search->arena, groups, count) = (Group){"other", unnamed};
    return add_each(search, groups, count, false, error);
}

static void add_coco(const Search *search, const DataFile *file, const char *images) {
    const char *split = naming_split(basename(file->path)).meaning,
               *task = naming_task(basename(file->path)).meaning;
    split = split ? split : naming_split(file->path + search->root_length).meaning;
    const char *name =
        search_free_name(search, arena_printf(search->arena, task && search->all.count > 1 ? "%s_%s" : "%s",
                                              split ? split : "train", task));
    search_set(search, search_add_split(search, name, "coco", "path", search_scalar(search, file->path)),
               "images", search_scalar(search, images));
    search->found->splits[search->found->split_count - 1].task = task;
}

// Annotations without their images are left alone if there is other data, such as records made from them.
static bool add_coco_files(const Search *search, Error *error) {
    enum { MAX_OTHER_FILES = 64 }; // some datasets have a JSON file beside each image
    Files homeless = {0};
    size_t others = 0, json_count = 0;
    for (DataFile *file = search->all.at; file < search->all.at + search->all.count; file++) {
        const char *images;
        if (!path_has_extension(file->path, ".json") || others == MAX_OTHER_FILES)
            continue;
        json_count++;
        if (!annotations_are_coco(file, &search->all, search->remote, search->arena, &images))
            others++;
        else if (images)
            add_coco(search, file, images);
        else
            files_push(search->arena, &homeless, file);
    }
    return search->found->split_count > 0 || homeless.count == 0 || json_count < search->all.count ||
           REFUSE(
               error,
               "%s looks like `format: coco`, but its images are not beside it; inspect a folder that holds "
               "both, or write the source with `images: FOLDER`",
               homeless.at[0].path);
}

static int rank_of(const Split *split) {
    return (split->task ? 3 : 0) +
           (naming_is_evaluation(split->name) ? 2 : !naming_split(split->name).meaning);
}

static int compare_splits(const void *a, const void *b) {
    int order = rank_of(a) - rank_of(b);
    return order ? order : strcmp(((const Split *)a)->name, ((const Split *)b)->name);
}

// Its images are looked for under its folder. Without any, its columns are the data.
static void add_lone_table(const Search *search) {
    const DataFile *table = search->all.at;
    Search around = *search;
    Error ignored;
    const char *folder = arena_strndup(search->arena, table->path, basename(table->path) - table->path);
    around.all = (Files){0};
    around.tables = search->all;
    around.only_tables = true;
    around.format = &format_image_folder;
    if (files_find(search_scalar(search, folder), search->remote, search->arena, &around.all, &ignored))
        add_groups(&around, &ignored);
    if (search->found->split_count > 0)
        return;
    const char *split = naming_split(basename(table->path)).meaning;
    search_add_split(search, split ? split : "train", format_table.name, "path",
                     search_scalar(search, table->path));
}

static bool refuse_unknown(const Search *search, Error *error) {
    const DataFile *first = search->all.at;
    for (const DataFile *file = first; file < first + search->all.count; file++)
        if (image_folder_skips(file->path) &&
            !image_folder_check_files(&search->all, search_whole_path(search)->text, (Texts){0}, error))
            return false;
    return REFUSE(error, "%s%s; `infeedd help sources` lists the formats", first->path,
                  first->size ? " is in no known format" : " is empty");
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
        search_set(&search,
                   search_add_split(&search, tfds_splits.at[i], format_tfds.name, "path",
                                    search_whole_path(&search)),
                   "split", search_scalar(&search, tfds_splits.at[i]));
    if (tfds_splits.count == 0 && !add_coco_files(&search, error))
        return false;
    if (search.all.count == 1 && label_tables_may_be(first) && first->size > 0 && !guess_file(search.all.at))
        add_lone_table(&search);
    if (discovery->split_count == 0) {
        search.tables = label_tables_list(&search);
        search.format = guess_files(&search.all);
        const Format *columns = column_files_format(&search);
        search.format = columns ? columns : search.format;
        if (!search.format)
            return refuse_unknown(&search, error);
        if (!(columns ? column_files_add : add_groups)(&search, error))
            return false;
    }
    discovery->listed = search.all;
    discovery->root_length = search.root_length;
    qsort(discovery->splits, discovery->split_count, sizeof(Split), compare_splits);
    return true;
}
