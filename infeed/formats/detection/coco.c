// A COCO annotation file, and a folder of its images. A sample's annotations are read from the file, where
// the index says that they lie.
#include <string.h>

#include "base/log.h"
#include "infeed/dataset/index.h"
#include "infeed/formats/detection/coco_annotations.h"
#include "infeed/store/listing.h"
#include "infeed/store/path.h"
#include "transforms/geometry/box_format.h"

typedef struct {
    const char *path, *images;
} Params;

static const Arg args[] = {
    ARG(Params, path, ARG_PATH, "the JSON file of instances, keypoints or captions"),
    ARG(Params, images, ARG_PATH, "the folder that each file_name starts from"),
    {0},
};

typedef struct {
    CocoIndex index;
    size_t root_length; // of the images' folder, with its slash
    const char **keys;  // the images' ids
} State;

static const char *const image_features[] = {"image", "image_id", "path", "width", "height"};

// A file has the feature if an annotation has its key, or the one that stands in for it.
static const struct ListFeature {
    const char *name;
    CocoKey key, stand_in;
    bool is_label;
} list_features[] = {
    {"bbox", COCO_BBOX, COCO_BBOX},
    {"category_id", COCO_CATEGORY_ID, COCO_CATEGORY_ID},
    {"label", COCO_CATEGORY_ID, COCO_CATEGORY_ID, true},
    {"iscrowd", COCO_ISCROWD, COCO_BBOX},
    {"area", COCO_AREA, COCO_BBOX},
    {"segmentation", COCO_SEGMENTATION, COCO_SEGMENTATION},
    {"keypoints", COCO_KEYPOINTS, COCO_KEYPOINTS},
    {"caption", COCO_CAPTION, COCO_CAPTION},
};

static bool has_list(const State *state, const struct ListFeature *list) {
    const CocoHeader *header = state->index.header;
    return (header->keys & (1 << list->key | 1 << list->stand_in)) &&
           (!list->is_label || header->category_count);
}

// An object whose first key is one of COCO's.
static bool recognises(Bytes head) {
    static const char *const keys[] = {"\"info\"", "\"licenses\"", "\"images\"", "\"annotations\"",
                                       "\"categories\""};
    head = bytes_without_order_mark(head);
    size_t at = 0, braces = 0;
    for (; at < head.size && head.data[at] && strchr("{ \t\r\n", head.data[at]); at++)
        braces += head.data[at] == '{';
    for (size_t i = 0; braces == 1 && i < COUNT_OF(keys); i++)
        if (bytes_start_with((Bytes){head.data + at, head.size - at}, keys[i]))
            return true;
    return false;
}

// An export may name each image by where it lay on its writer's machine. The names alone then serve, if they
// tell the images apart.
static bool try_bare_names(Dataset *dataset, const char *root, Error *error) {
    Files *images = &dataset->attached,
          bare = {arena_alloc(dataset->arena, images->count, sizeof(DataFile)), images->count};
    for (size_t i = 0; i < images->count; i++)
        bare.at[i].path = arena_printf(dataset->arena, "%s/%s", root, basename(images->at[i].path));
    if (!files_stat_named(&bare, error))
        return false;
    if (files_count_missing(&bare) == bare.count)
        return REFUSE(error, "none of the images of %s is there; the first would be %s, so check `images`",
                      dataset->files.at->path, images->at->path);
    Paths sorted = files_sorted_paths(&bare, dataset->arena);
    for (size_t i = 1; i < sorted.count; i++)
        if (strcmp(sorted.at[i], sorted.at[i - 1]) == 0)
            return REFUSE(error,
                          "%s is not there, and without their folders several images of %s would be %s; "
                          "check `images`",
                          images->at->path, dataset->files.at->path, sorted.at[i]);
    log_info("the folders in the file names of %s are not in %s, and are left out", dataset->files.at->path,
             root);
    *images = bare;
    return true;
}

static bool find_images(Dataset *dataset, const char *root, Error *error) {
    State *state = dataset->state;
    Files *images = &dataset->attached;
    size_t count = dataset->sample_count;
    *images = (Files){arena_alloc(dataset->arena, count, sizeof(DataFile)), count};
    state->root_length = strlen(root) + 1;
    state->keys = arena_alloc(dataset->arena, count, sizeof *state->keys);
    for (size_t i = 0; i < count; i++) {
        const CocoImage *image = &state->index.images[i];
        char *path = arena_printf(dataset->arena, "%s/%s", root, state->index.text + image->name);
        path_use_slashes(path + state->root_length);
        images->at[i].path = path;
        state->keys[i] = arena_printf(dataset->arena, "%" PRId64, image->id);
    }
    if (!files_stat_named(images, error) ||
        (files_count_missing(images) == count && !try_bare_names(dataset, root, error)))
        return false;
    size_t first = 0;
    while (first < count && images->at[first].modified_ns != FILE_IS_MISSING)
        first++;
    if (first < count)
        log_warning("%s names %s that cannot be found; the first is %s, with the id %s",
                    dataset->files.at->path, text_count(files_count_missing(images), "image").chars,
                    images->at[first].path, state->keys[first]);
    return true;
}

static void name_classes(Dataset *dataset, const CocoIndex *index) {
    int64_t count = index->header->category_count, *ids = arena_alloc(dataset->arena, count, sizeof *ids);
    for (int64_t i = 0; i < count; i++) {
        const char *name = index->text + index->categories[i].name;
        ids[i] = index->categories[i].id;
        *ARENA_PUSH(dataset->arena, dataset->classes.at, dataset->classes.count) =
            *name ? name : arena_printf(dataset->arena, "%" PRId64, ids[i]);
    }
    dataset->class_ids = count ? ids : NULL;
}

static bool open_coco(Dataset *dataset, Error *error) {
    const Params *params = dataset->params;
    State *state = dataset->state = ARENA_NEW(dataset->arena, State);
    if (text_is_url(params->path))
        return REFUSE(error,
                      "path cannot be a URL in this format; mount the bucket, or pack the data as TFRecords");
    const char *root = files_resolve_folder(params->images, "images", dataset->arena, error);
    if (!root || !files_add(params->path, dataset->arena, &dataset->files, error) ||
        !index_build(dataset, error))
        return false;
    state->index = coco_index_view(dataset->indexes);
    name_classes(dataset, &state->index);
    if (!find_images(dataset, root, error))
        return false;
    dataset->labels_hash = files_hash_sizes(&dataset->attached, dataset->indexes->digest);
    // Every sample reads it, so it stays open.
    DataFile *content = dataset->indexes->content;
    int descriptor = file_acquire(content, true, error);
    file_release(content, descriptor);
    return descriptor >= 0;
}

// The first part is the image. The others are as many of its annotations as fit.
static void locate(const Dataset *dataset, Record *record) {
    const State *state = dataset->state;
    const CocoImage *image = &state->index.images[record->id];
    DataFile *file = &dataset->attached.at[record->id], *content = dataset->indexes->content;
    bool reads_image = file->size > 0 && record_wants(record, "image");
    record->file = file;
    record->key = text_bytes(state->keys[record->id]);
    record_add_part(record, reads_image ? file : content, 0, reads_image ? file->size : 0);
    const CocoSpan *spans = state->index.annotations + image->first_annotation;
    for (int64_t i = 0; i < min64(image->annotation_count, RECORD_MAX_PARTS - 1); i++)
        record_add_part(record, content, spans[i].offset, spans[i].size);
}

static bool read_blocking(DataFile *file, CocoSpan span, uint8_t *out, Error *error) {
    error->kind = ERROR_NONE;
    reader_start(NULL, &(Read){file, span.offset, span.size, out, error}, true);
    return !error->kind;
}

static bool unpack(const Dataset *dataset, Record *record, Scratch *scratch, Error *error) {
    const CocoIndex *index = &((const State *)dataset->state)->index;
    const CocoSpan *spans = index->annotations + index->images[record->id].first_annotation;
    int64_t count = index->images[record->id].annotation_count, size = count + 2;
    for (int64_t i = 0; i < count; i++)
        size = size_add(size, spans[i].size);
    if (size > RECORD_MAX_BYTES)
        return FAIL_SAMPLE(error, "its annotations take %s; the limit is %s", text_size(size).chars,
                           text_size(RECORD_MAX_BYTES).chars);
    uint8_t *list = scratch_alloc(scratch, size, error), *end = list;
    if (!list)
        return false;
    *end++ = '[';
    for (int64_t i = 0; i < count; end += spans[i++].size) {
        if (i > 0)
            *end++ = ',';
        if (i + 1 < record->part_count)
            memcpy(end, record->parts[i + 1].buffer, spans[i].size);
        else if (!read_blocking(dataset->indexes->content, spans[i], end, error))
            return false;
    }
    *end++ = ']';
    record->content.data =
        (const uint8_t *)coco_annotations_parse((Bytes){list, end - list}, count, scratch, error);
    return record->content.data || FAIL_AT(error, "%s", dataset->files.at->path);
}

static bool read_image(const Dataset *dataset, const Record *record, Sample *sample, Error *error) {
    const CocoImage *image = &((const State *)dataset->state)->index.images[record->id];
    if (record->file->modified_ns == FILE_IS_MISSING)
        return FAIL_SAMPLE(error, "%s names this image, but there is no such file", dataset->files.at->path);
    if (image->height < 0 || image->width < 0)
        return FAIL_SAMPLE(error, "its width or height in %s is not a number of pixels",
                           dataset->files.at->path);
    *sample = sample_from_bytes(record_part(record, 0));
    if (image->height > 0 && image->width > 0)
        memcpy(sample->stated_size, (int64_t[]){image->height, image->width}, sizeof sample->stated_size);
    return true;
}

static bool feature(const Dataset *dataset, const Record *record, const char *name, Sample *sample,
                    Scratch *scratch, Error *error) {
    const State *state = dataset->state;
    const CocoImage *image = &state->index.images[record->id];
    const char *path = record->file->path + state->root_length, *file = dataset->files.at->path;
    if (strcmp(name, "image") == 0)
        return read_image(dataset, record, sample, error);
    if (strcmp(name, "image_id") == 0)
        return sample_from_int(sample, image->id, scratch, error);
    if (strcmp(name, "path") == 0)
        return sample_from_text(sample, path, strlen(path), scratch, error);
    if (strcmp(name, "width") == 0 || strcmp(name, "height") == 0) {
        int64_t size = name[0] == 'w' ? image->width : image->height;
        return size > 0 ? sample_from_int(sample, size, scratch, error)
                        : FAIL_SAMPLE(error, "%s does not state its %s in pixels", file, name);
    }
    for (const struct ListFeature *list = list_features; list < list_features + COUNT_OF(list_features);
         list++)
        if (strcmp(name, list->name) == 0 && has_list(state, list))
            return coco_annotations_feature((const CocoAnnotations *)record->content.data, &state->index,
                                            list->key, list->is_label, sample, scratch, error) ||
                   FAIL_AT(error, "%s", file);
    return false;
}

static bool feature_name(const Dataset *dataset, const Record *record, int index, Text *name) {
    (void)record;
    if (index < (int)COUNT_OF(image_features))
        text_append(name, "%s", image_features[index]);
    index -= COUNT_OF(image_features);
    for (size_t i = 0; i < COUNT_OF(list_features) && index >= 0; i++)
        if (has_list(dataset->state, &list_features[i]) && index-- == 0)
            text_append(name, "%s", list_features[i].name);
    return index < 0;
}

const Format format_coco = {
    .name = "coco",
    .help = "A COCO annotation file and its images. The features are image, image_id, path, width and "
            "height, and "
            "the lists bbox, category_id, label, iscrowd, area, segmentation, keypoints and caption.",
    .args = args,
    .params_size = sizeof(Params),
    .boxes = &(const BoxConvention){BOX_XYWH, UNIT_PIXELS},
    .is_local = true,
    .digests_all = true,
    .recognises = recognises,
    .open = open_coco,
    .scan = coco_index_scan,
    .accepts_index = coco_index_accepts,
    .locate = locate,
    .unpack = unpack,
    .feature = feature,
    .feature_name = feature_name,
};
