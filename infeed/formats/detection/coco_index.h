// The index of a COCO file: its images and categories, and where each image's annotations lie in it.
#pragma once

#include "infeed/dataset/dataset.h"

// The keys of an annotation that are read.
typedef enum {
    COCO_ID,
    COCO_IMAGE_ID,
    COCO_BBOX,
    COCO_CATEGORY_ID,
    COCO_ISCROWD,
    COCO_AREA,
    COCO_SEGMENTATION,
    COCO_KEYPOINTS,
    COCO_CAPTION,
    COCO_KEY_COUNT // also any other key
} CocoKey;

extern const char *const coco_key_names[COCO_KEY_COUNT];

CocoKey coco_key_of(Bytes name);

// The index's words are the header, the three arrays and the text, in that order.
typedef struct {
    int64_t version;
    int64_t image_count, annotation_count, category_count, text_words;
    int64_t keys;             // a bit for each CocoKey that some annotation has a value for
    int64_t keypoint_numbers; // in most of the annotations that have any
} CocoHeader;

typedef struct {
    int64_t id;
    int64_t name;          // a place in the text
    int64_t height, width; // 0 if not stated, and -1 if not a size
    int64_t first_annotation, annotation_count;
} CocoImage;

typedef struct {
    int64_t offset, size;
} CocoSpan;

typedef struct {
    int64_t id, name;
} CocoCategory;

typedef struct {
    CocoHeader *header;
    CocoImage *images;        // in the file's order
    CocoSpan *annotations;    // image by image, and then in the file's order
    CocoCategory *categories; // by id
    char *text;
} CocoIndex;

// Points into the words.
CocoIndex coco_index_view(const FileIndex *index);

// For sorting and searching any structure that starts with an id.
int coco_compare_ids(const void *a, const void *b);

bool coco_index_scan(Scanner *scanner, FileIndex *index, Error *error);
bool coco_index_accepts(const FileIndex *index);
