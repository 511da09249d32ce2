// Images with a text file of objects for each, laid out as Ultralytics has them.
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/parallel.h"
#include "infeed/dataset/dataset.h"
#include "infeed/formats/detection/yolo_labels.h"
#include "infeed/formats/image_folder.h"
#include "infeed/store/listing.h"
#include "infeed/store/path.h"
#include "transforms/geometry/box_format.h"

#define IMAGES "/images/"
#define LABELS "/labels/"

// How many label files are looked at to learn whether `segmentation` is worth naming in reports.
enum { POLYGON_PROBES = 100 };
enum { DIGESTED_OF_FILE = 256 * 1024 };
static_assert((int)DIGESTED_OF_FILE <= SCANNER_WINDOW, "it is read at once");

typedef struct {
    const char *path, *labels, *classes;
    Texts extensions;
} Params;

static const Arg args[] = {
    ARG(Params, path, ARG_PATH, "the folder of images"),
    ARG(Params, labels, ARG_PATH,
        "the folder of label files; by default, path with labels in place of images", .optional = true),
    ARG(Params, classes, ARG_PATH,
        "a YAML file with names, or a text file with a name on each line; by default, one is looked for",
        .optional = true),
    IMAGE_EXTENSIONS_ARG(Params),
    {0},
};

typedef struct {
    const char *root, *labels; // with their slashes; `labels` is NULL unless it was given
    YoloNames names;
    bool has_labels, has_polygons;
} State;

static const char *const list_names[] = {"bbox", "label", "segmentation", "keypoints"};

static bool has_list(const State *state, YoloList list) {
    return state->has_labels && (list == YOLO_SEGMENTATION ? state->names.point_count == 0
                                 : list == YOLO_KEYPOINTS  ? state->names.point_count > 0
                                                           : true);
}

// Of the root, or of anything under it.
static char *among_labels(const State *state, const char *path, const char *extension, Arena *arena) {
    const char *end = *extension ? strrchr(path, '.') : strchr(path, '\0'),
               *images = path_find_last(path, IMAGES);
    const char *rest = state->labels ? path + strlen(state->root) : images ? images + strlen(IMAGES) : path;
    return arena_printf(arena, "%.*s%s%.*s%s", !state->labels && images ? (int)(images - path) : 0, path,
                        state->labels ? state->labels
                        : images      ? LABELS
                                      : "",
                        (int)(end - rest), rest, extension);
}

// A folder named images is often a link to another disk, and its labels lie beside the link.
static const char *resolve_root(const char *path, Arena *arena, Error *error) {
    const char *real = files_resolve_folder(path, "path", arena, error);
    if (!real)
        return NULL;
    const char *given = arena_printf(arena, "%s%s/", path[0] == '/' ? "" : "./", path),
               *images = path_find_last(given, IMAGES);
    if (!images || strstr(images, "/."))
        return arena_printf(arena, "%s/", real);
    const char *parent =
        files_resolve_folder(arena_strndup(arena, given, images + 1 - given), "path", arena, error);
    int length = (int)strlen(images);
    while (images[length - 1] == '/')
        length--;
    return parent ? arena_printf(arena, "%s%.*s/", parent[1] ? parent : "", length, images) : NULL;
}

static bool list_images(Dataset *dataset, const char *root, Error *error) {
    Files *files = &dataset->files;
    Texts extensions = ((const Params *)dataset->params)->extensions;
    if (!files_walk(&(Paths){&root, 1}, dataset->arena, files, error) ||
        !image_folder_check_files(files, root, extensions, error))
        return false;
    files_sort(files);
    for (size_t i = 0; i < files->count; i++)
        if (image_folder_takes_with(files->at[i].path, extensions))
            files->at[dataset->sample_count++] = files->at[i];
    files->count = dataset->sample_count;
    return true;
}

// They may be the sign of images that were lost, or renamed.
static bool report_unused(const Dataset *dataset, const char *folder, Arena *arena, Error *error) {
    Files found = {0};
    if (access(folder, F_OK) == 0 && !files_walk(&(Paths){&folder, 1}, arena, &found, error))
        return false;
    files_sort(&found);
    Paths used = files_sorted_paths(&dataset->attached, arena);
    const char *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < found.count; i++) {
        const char *path = found.at[i].path;
        if (strcmp(path_extension(path), ".txt") == 0 && strcmp(basename(path), YOLO_CLASSES_NAME) != 0 &&
            !paths_contain(&used, path) && count++ == 0)
            first = path;
    }
    if (first)
        log_warning("skipping %s without an image; the first is %s", text_count(count, "label file").chars,
                    first);
    return true;
}

static bool list_labels(Dataset *dataset, const char *folder, Error *error) {
    State *state = dataset->state;
    Files *labels = &dataset->attached;
    *labels =
        (Files){arena_alloc(dataset->arena, dataset->files.count, sizeof(DataFile)), dataset->files.count};
    for (size_t i = 0; i < labels->count; i++)
        labels->at[i].path = among_labels(state, dataset->files.at[i].path, ".txt", dataset->arena);
    Arena temporary = {0};
    bool ok = files_stat_named(labels, error) && report_unused(dataset, folder, &temporary, error);
    arena_destroy(&temporary);
    size_t missing = files_count_missing(labels);
    state->has_labels = missing < labels->count;
    if (ok && !state->has_labels)
        log_warning(
            "no image in %s has a label file, such as %s, so there is no bbox or label; `labels` can name "
            "their folder",
            state->root, labels->at->path);
    else if (ok && missing > 0)
        log_info("%s in %s without a label file will have no objects", text_count(missing, "image").chars,
                 state->root);
    return ok;
}

// The labels' folder, and the images' up to the dataset's. That holds `images`, or else the splits that do.
static Paths list_name_folders(const State *state, const char *labels, Arena *arena) {
    static const char *const splits[] = {"train", "valid", "val", "test"};
    Paths folders = {0};
    *ARENA_PUSH(arena, folders.at, folders.count) = arena_strndup(arena, labels, strlen(labels) - 1);
    const char *images = path_find_last(state->root, IMAGES);
    size_t top = images ? (size_t)(images - state->root) : strlen(state->root) - 1;
    for (const char *end = strrchr(state->root, '/'); end;
         end = memrchr(state->root, '/', end - state->root)) {
        const char *folder = arena_strndup(arena, state->root, end - state->root);
        *ARENA_PUSH(arena, folders.at, folders.count) = folder;
        bool goes_on = strlen(folder) > top;
        for (size_t i = 0; i < COUNT_OF(splits); i++)
            goes_on |= strlen(folder) == top && strcmp(basename(folder), splits[i]) == 0;
        if (!goes_on)
            break;
    }
    return folders;
}

static bool look_for_polygons(Dataset *dataset, Error *error) {
    State *state = dataset->state;
    const Files *labels = &dataset->attached;
    bool ok = true;
    for (size_t i = 0, step = labels->count / POLYGON_PROBES + 1;
         ok && !state->has_polygons && i < labels->count;) {
        if (labels->at[i].size == 0) {
            i++;
            continue;
        }
        Arena arena = {0};
        Bytes text;
        ok = file_load(&labels->at[i], &arena, &text, error);
        state->has_polygons = ok && !state->names.point_count && yolo_labels_have_polygon(text);
        arena_destroy(&arena);
        i += step;
    }
    return ok;
}

typedef struct {
    Files *labels;
    _Atomic uint64_t digest;
    ProgressBar bar;
} Digesting;

static bool digest_label_file(void *untyped, size_t number, Error *error) {
    Digesting *digesting = untyped;
    DataFile *file = &digesting->labels->at[number];
    progress_add(&digesting->bar, 1);
    if (file->size == 0) // or it is missing, which means the same
        return true;
    Scanner scanner;
    bool ok = scanner_open(&scanner, file, error) &&
              scanner_digest_at(&scanner, 0, min64(file->size, DIGESTED_OF_FILE), error);
    digesting->digest += mix64(scanner.digest + number);
    scanner_close(&scanner);
    return ok;
}

// A corrected class or box usually leaves its file's size as it was.
static bool digest_labels(Dataset *dataset, Error *error) {
    Digesting digesting = {&dataset->attached};
    progress_begin(&digesting.bar, "reading labels", dataset->attached.count);
    bool ok = parallel_each(dataset->attached.count, digest_label_file, &digesting, error);
    progress_end(&digesting.bar);
    dataset->contents.digest = digesting.digest | 1;
    return ok;
}

static bool open_yolo(Dataset *dataset, Error *error) {
    const Params *params = dataset->params;
    Arena *arena = dataset->arena;
    State *state = dataset->state = ARENA_NEW(arena, State);
    if (!(state->root = resolve_root(params->path, arena, error)) ||
        (params->labels && !(state->labels = files_resolve_folder(params->labels, "labels", arena, error))))
        return false;
    state->labels = state->labels ? arena_printf(arena, "%s/", state->labels) : NULL;
    const char *labels = among_labels(state, state->root, "", arena);
    if (!list_images(dataset, state->root, error) || !list_labels(dataset, labels, error) ||
        !(params->classes
              ? yolo_names_read(params->classes, arena, &state->names, error)
              : yolo_names_find(list_name_folders(state, labels, arena), arena, &state->names, error)))
        return false;
    dataset->classes = state->names.classes;
    uint64_t shape = mix64(mix64(state->names.point_count) + state->names.point_numbers);
    dataset->labels_hash = files_hash_sizes(&dataset->attached, shape + dataset->classes.count);
    return digest_labels(dataset, error) && look_for_polygons(dataset, error);
}

static void locate(const Dataset *dataset, Record *record) {
    DataFile *image = &dataset->files.at[record->id], *labels = &dataset->attached.at[record->id];
    record->file = image;
    record_add_part(record, image, 0, record_wants(record, "image") ? image->size : 0);
    if (labels->modified_ns != FILE_IS_MISSING)
        record_add_part(record, labels, 0, labels->size);
}

static bool feature(const Dataset *dataset, const Record *record, const char *name, Sample *sample,
                    Scratch *scratch, Error *error) {
    const State *state = dataset->state;
    const char *path = record->file->path + strlen(state->root);
    Bytes text = record->part_count > 1 ? record_part(record, 1) : (Bytes){(const uint8_t *)"", 0};
    for (YoloList list = 0; list < COUNT_OF(list_names); list++)
        if (strcmp(name, list_names[list]) == 0 && has_list(state, list))
            return yolo_labels_feature(text, &state->names, list, sample, scratch, error) ||
                   FAIL_AT(error, "%s", dataset->attached.at[record->id].path);
    if (strcmp(name, "path") == 0)
        return sample_from_text(sample, path, strlen(path), scratch, error);
    *sample = sample_from_bytes(record_part(record, 0));
    return strcmp(name, "image") == 0;
}

static bool feature_name(const Dataset *dataset, const Record *record, int index, Text *name) {
    static const char *const others[] = {"image", "path"};
    const State *state = dataset->state;
    (void)record;
    if (index < (int)COUNT_OF(others))
        text_append(name, "%s", others[index]);
    index -= COUNT_OF(others);
    for (YoloList list = 0; list < COUNT_OF(list_names) && index >= 0; list++)
        if (has_list(state, list) && (list != YOLO_SEGMENTATION || state->has_polygons) && index-- == 0)
            text_append(name, "%s", list_names[list]);
    return index < 0;
}

const Format format_yolo = {
    .name = "yolo",
    .help = "Images with a YOLO label file for each. The features are image and path, and the lists bbox "
            "(cxcywh, "
            "in fractions), label, and segmentation or keypoints if the files have them.",
    .args = args,
    .params_size = sizeof(Params),
    .boxes = &(const BoxConvention){BOX_CXCYWH, UNIT_FRACTION, .is_upright = true},
    .open = open_yolo,
    .locate = locate,
    .feature = feature,
    .feature_name = feature_name,
};
