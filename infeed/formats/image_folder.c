// One image to a file, and one class to a folder.
#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/log.h"
#include "infeed/formats/guess.h"
#include "infeed/formats/image_folder.h"
#include "infeed/store/lines.h"
#include "infeed/store/listing.h"

typedef struct {
    const Value *path;
    const char *classes;
    Texts extensions;
} Params;

static const Arg args[] = {
    ARG(Params, path, ARG_VALUE, "a folder of class folders, or of images"),
    ARG(Params, classes, ARG_PATH, "a text file with a class folder's name on each line, in label order",
        .optional = true),
    IMAGE_EXTENSIONS_ARG(Params),
    {0},
};

typedef struct {
    const char *name;
    int32_t label;
} Class;

typedef struct {
    size_t root_length; // with its slash
    Class *folders;     // sorted by name; none for a flat folder
    size_t folder_count;
} State;

static const char *const usual_extensions[] = {"jpg", "jpeg", "png",  "ppm",  "bmp",
                                               "pgm", "tif",  "tiff", "webp", "gif"};

// Images that a user would expect to be samples.
static const char *const other_extensions[] = {"avif", "heic", "heif", "jp2",  "j2k", "jpx",
                                               "jpf",  "j2c",  "jxl",  "jfif", "pbm", "pnm"};

// People write avif, .avif and *.avif.
static const char *without_dot(const char *extension) {
    return extension + strspn(extension, "*.");
}

// Its place among the extensions, or -1.
static int find_extension(const char *path, Texts extensions) {
    size_t length = strlen(path);
    for (int i = 0; i < extensions.count; i++) {
        const char *extension = without_dot(extensions.at[i]);
        size_t size = strlen(extension);
        if (length > size && path[length - size - 1] == '.' &&
            strcasecmp(path + length - size, extension) == 0)
            return i;
    }
    return -1;
}

bool image_folder_takes(const char *path) {
    return find_extension(path, (Texts){usual_extensions, COUNT_OF(usual_extensions)}) >= 0;
}

bool image_folder_skips(const char *path) {
    return find_extension(path, (Texts){other_extensions, COUNT_OF(other_extensions)}) >= 0;
}

bool image_folder_takes_with(const char *path, Texts extensions) {
    return image_folder_takes(path) || find_extension(path, extensions) >= 0;
}

static bool check_extensions(Texts extensions, Error *error) {
    bool adds = extensions.count == 0;
    for (int i = 0; i < extensions.count; i++) {
        const char *extension = without_dot(extensions.at[i]);
        if (!*extension || strpbrk(extension, "/*,; "))
            return REFUSE(error, "\"%s\" is no extension; write a list such as `extensions: [avif, heic]`",
                          extensions.at[i]);
        Text name = {0};
        text_append(&name, ".%s", extension);
        adds |= !image_folder_takes(name.chars);
    }
    return adds || REFUSE(error, "extensions adds to the usual ones, and these are all taken anyway");
}

bool image_folder_check_files(const Files *files, const char *root, Texts extensions, Error *error) {
    if (!check_extensions(extensions, error))
        return false;
    size_t taken = 0, skipped = 0, counts[COUNT_OF(other_extensions)] = {0};
    for (size_t i = 0; i < files->count; i++) {
        bool is_taken = image_folder_takes_with(files->at[i].path, extensions);
        int other =
            is_taken ? -1 : find_extension(files->at[i].path, (Texts){other_extensions, COUNT_OF(counts)});
        taken += is_taken;
        if (other >= 0) {
            counts[other]++;
            skipped++;
        }
    }
    Text kinds = {0}, wanted = {0}, advice = {0};
    for (int i = 0; i < extensions.count; i++)
        text_list(&wanted, without_dot(extensions.at[i]));
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        if (counts[i] > 0) {
            text_append(&kinds, "%s%zu .%s", kinds.chars[0] ? ", " : "", counts[i], other_extensions[i]);
            text_list(&wanted, other_extensions[i]);
        }
    }
    text_append(
        &advice,
        "%s (%s); `extensions: [%s]` takes them in, and a `python` step can decode what decode_image cannot",
        text_count(skipped, "image").chars, kinds.chars, wanted.chars);
    if (taken == 0)
        return skipped > 0
                   ? REFUSE(error, "%s holds no images of the usual kinds, but %s", root, advice.chars)
                   : REFUSE(
                         error,
                         "%s holds no images (.jpg, .jpeg, .png, .bmp, .webp, .gif, .tif, .tiff, .ppm, .pgm)",
                         root);
    if (skipped > 0)
        log_warning("in %s, skipping %s", root, advice.chars);
    return true;
}

static int compare_classes(const void *a, const void *b) {
    return strcmp(((const Class *)a)->name, ((const Class *)b)->name);
}

// Compares only the first part of a path with a class's name.
static int compare_path_with_class(const void *path, const void *class) {
    const char *name = ((const Class *)class)->name;
    size_t length = strcspn(path, "/");
    int order = strncmp(path, name, length);
    return order ? order : -(name[length] != '\0');
}

// Folders without images count too, so that a split which lacks a class keeps the others' labels.
static bool list_folders(Dataset *dataset, const char *root, Error *error) {
    State *state = dataset->state;
    DIR *folder = opendir(root);
    if (!folder)
        return FAIL(error, ERROR_IO, "cannot list %s: %m", root);
    struct stat status;
    for (struct dirent *entry; (entry = readdir(folder));)
        if (!files_is_hidden(entry->d_name) && fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 &&
            S_ISDIR(status.st_mode))
            *ARENA_PUSH(dataset->arena, state->folders, state->folder_count) =
                (Class){arena_strdup(dataset->arena, entry->d_name), -1};
    closedir(folder);
    if (state->folder_count > 0)
        qsort(state->folders, state->folder_count, sizeof(Class), compare_classes);
    return true;
}

// A line names its folder in full, or by its first word, as in "n01440764 tench".
static Class *folder_of_line(const State *state, Arena *arena, const char *line) {
    Class *found =
        bsearch(&(Class){.name = line}, state->folders, state->folder_count, sizeof(Class), compare_classes);
    Class word = {.name = arena_strndup(arena, line, strcspn(line, " \t,"))};
    return found ? found
                 : bsearch(&word, state->folders, state->folder_count, sizeof(Class), compare_classes);
}

static bool label_from_file(Dataset *dataset, const char *path, Error *error) {
    State *state = dataset->state;
    if (state->folder_count == 0)
        return REFUSE(error, "classes is given, but the images are not in class folders");
    if (!lines_read(path, dataset->arena, &dataset->classes, error))
        return false;
    for (size_t line = 0; line < dataset->classes.count; line++) {
        Class *folder = folder_of_line(state, dataset->arena, dataset->classes.at[line]);
        if (!dataset->classes.at[line][0])
            return REFUSE(error, "%s:%zu is blank, which would shift the labels after it", path, line + 1);
        if (folder && folder->label >= 0)
            return REFUSE(error, "%s:%zu names \"%s\" again", path, line + 1, folder->name);
        if (folder)
            folder->label = (int32_t)line;
    }
    for (size_t i = 0; i < state->folder_count; i++)
        if (state->folders[i].label < 0)
            return REFUSE(error, "the class folder \"%s\" has no line in %s", state->folders[i].name, path);
    if (dataset->classes.count == state->folder_count + 1 &&
        !folder_of_line(state, dataset->arena, dataset->classes.at[0]))
        log_warning("%s:1 names no folder, so labels start at 1; remove that line if it is a header", path);
    return true;
}

// Returns whether the images are in class folders. Those beside the folders then have no class.
static bool keep_images(Dataset *dataset, const char *root) {
    Files *files = &dataset->files;
    size_t root_length = ((State *)dataset->state)->root_length, kept = 0, classless = 0;
    Texts extensions = ((const Params *)dataset->params)->extensions;
    bool has_classes = false;
    for (size_t i = 0; i < files->count; i++)
        has_classes |= image_folder_takes_with(files->at[i].path, extensions) &&
                       strchr(files->at[i].path + root_length, '/');
    for (size_t i = 0; i < files->count; i++) {
        bool is_image = image_folder_takes_with(files->at[i].path, extensions),
             lacks_class = has_classes && !strchr(files->at[i].path + root_length, '/');
        classless += is_image && lacks_class;
        if (is_image && !lacks_class)
            files->at[kept++] = files->at[i];
    }
    if (classless > 0)
        log_warning("skipping %s beside the class folders in %s", text_count(classless, "image").chars, root);
    dataset->sample_count = files->count = kept;
    return has_classes;
}

static bool advise(Dataset *dataset, const char *path, Error *error) {
    Files one = {0};
    Error ignored;
    if (path && files_add(path, dataset->arena, &one, &ignored))
        guess_advise(one.at, dataset->format, error);
    return false;
}

static bool open_folder(Dataset *dataset, Error *error) {
    const Params *params = dataset->params;
    State *state = dataset->state = ARENA_NEW(dataset->arena, State);
    Paths roots = {0};
    if (!files_expand(params->path, dataset->arena, &roots, error))
        return false;
    char *root = realpath(roots.at[0], arena_alloc(dataset->arena, PATH_MAX, 1));
    struct stat status;
    if (roots.count > 1 || !root || stat(root, &status) != 0 || !S_ISDIR(status.st_mode)) {
        error_format(error, ERROR_INVALID,
                     "image_folder takes one folder, which holds the class folders or the images, not %s%s",
                     roots.at[0], roots.count > 1 ? " and others" : "");
        return advise(dataset, roots.at[0], error);
    }
    state->root_length = strlen(root) + 1;
    if (!files_walk(&(Paths){(const char *[]){root}, 1}, dataset->arena, &dataset->files, error))
        return false;
    files_sort(&dataset->files);
    if (!image_folder_check_files(&dataset->files, root, params->extensions, error)) {
        bool may_be_another_format = dataset->files.count > 0 && params->extensions.count == 0;
        return advise(dataset, may_be_another_format ? dataset->files.at[0].path : NULL, error);
    }
    if (keep_images(dataset, root) && !list_folders(dataset, root, error))
        return false;
    if (params->classes && !label_from_file(dataset, params->classes, error))
        return false;
    for (size_t i = 0; i < state->folder_count; i++) {
        if (!params->classes) {
            state->folders[i].label = (int32_t)i;
            *ARENA_PUSH(dataset->arena, dataset->classes.at, dataset->classes.count) = state->folders[i].name;
        }
        dataset->labels_hash =
            text_hash(state->folders[i].name, dataset->labels_hash + state->folders[i].label);
    }
    if (state->folder_count == 0)
        *ARENA_PUSH(dataset->arena, dataset->classes.at, dataset->classes.count) = basename(root);
    return true;
}

static bool image_is_recognised(Bytes head) {
    return image_codec_of(head) != NULL;
}

static void locate(const Dataset *dataset, Record *record) {
    DataFile *file = &dataset->files.at[record->id];
    record->file = file;
    record_add_part(record, file, 0, file->size);
}

static bool feature(const Dataset *dataset, const Record *record, const char *name, Sample *sample,
                    Scratch *scratch, Error *error) {
    const State *state = dataset->state;
    const char *path = record->file->path + state->root_length;
    if (strcmp(name, "label") == 0) {
        const Class *folder = state->folder_count ? bsearch(path, state->folders, state->folder_count,
                                                            sizeof(Class), compare_path_with_class)
                                                  : NULL;
        return sample_from_int(sample, folder ? folder->label : 0, scratch, error);
    }
    if (strcmp(name, "path") == 0)
        return sample_from_text(sample, path, strlen(path), scratch, error);
    *sample = sample_from_bytes(record_part(record, 0));
    return strcmp(name, "image") == 0;
}

static const char *const features[] = {"image", "label", "path", NULL};

const Format format_image_folder = {
    .name = "image_folder",
    .help = "Image files, in a folder for each class. The features are image, label and path.",
    .args = args,
    .params_size = sizeof(Params),
    .recognises = image_is_recognised,
    .open = open_folder,
    .locate = locate,
    .feature = feature,
    .features = features,
};
