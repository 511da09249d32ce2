// What a survey knows of one feature, and how a sample's value adds to that.
#pragma once

#include "base/interval.h"
#include "transforms/sample/sample.h"

typedef struct {
    const char *name;
    const char *array;   // its name in an .npz file that holds several, or NULL
    const char *member;  // its path in the feature's JSON, or NULL
    const char *title;   // for people: the array's name, or the feature's with any member after a dot
    const char *failure; // why it could not be read in some sample, or NULL
    bool is_tensor;      // it is a serialized tensor, whose contents all the rest describes
    bool has_members;    // it is JSON, and they have entries of their own
    bool is_opaque_list; // a list in JSON that was not looked into
    bool shape_varies;
    DType dtype;
    Shape shape;            // of the first
    int64_t count;          // of the samples that have it
    Interval length, value; // in elements or bytes; of numbers, also those written as text
    int64_t image_count, turned_count, integer_count;
    int64_t grey_count, deep_count; // of images: or with a palette; with more than 8 bits or 4 channels
    StoredValues stored;            // of the first deep one
    int64_t unlike_count;    // of the deep ones, with another type or number of channels than the first
    int64_t colorless_count; // of the deep ones, which `decode_image` refuses
    int64_t paged_count;     // of images with several pages
    int64_t array_count; // of .npy or .npz files or tensors, whose contents the type, shape and values then
                         // describe
    const char *layout;  // for decode_npy, where an array seems to have channels that it would not expect
    int axis_count;      // of an image or a volume, without the channels
    Interval axes[3];
    Text codecs;

    // A feature is DTYPE_BYTES_LIST if any sample has other than one string. `length` then counts strings.
    int64_t total;         // of the numbers or strings in all samples
    uint64_t lengths_hash; // if one feature has k times another's length in every sample, so has this
    Interval string_count, item_length;
    int64_t image_item_count, json_item_count; // among all the strings
    int64_t text_item_count, sentence_item_count;
    bool has_sizes; // taken as boxes, some numbers cannot be two corners
} FeatureSurvey;

static inline bool survey_is_image(const FeatureSurvey *feature) {
    return feature->image_count * 2 > feature->count;
}

// A few frames may be damaged.
static inline bool survey_is_video(const FeatureSurvey *feature) {
    return feature->dtype == DTYPE_BYTES_LIST && feature->total > feature->count &&
           feature->image_item_count * 10 > feature->total * 9;
}

static inline bool survey_is_array(const FeatureSurvey *feature) {
    return feature->array_count * 2 > feature->count;
}

// Whether its images can be masks.
static inline bool survey_holds_values(const FeatureSurvey *feature) {
    return feature->grey_count > 0 && feature->grey_count == feature->image_count;
}

// Whether decoding its images to colours would lose some of their values.
static inline bool survey_has_bands(const FeatureSurvey *feature) {
    return feature->deep_count * 2 > feature->image_count;
}

// A few captions from the web are always garbled.
static inline bool survey_is_text(const FeatureSurvey *feature) {
    return dtype_is_encoded(feature->dtype) && !feature->has_members &&
           feature->text_item_count * 10 > feature->total * 9;
}

// Or any other strings than images and JSON.
static inline bool survey_holds_texts(const FeatureSurvey *feature) {
    return dtype_is_encoded(feature->dtype) && feature->image_item_count == 0 &&
           feature->json_item_count < feature->total;
}

// The first sample decides the feature's type. Returns whether this one is like it, as a field takes no
// others.
bool survey_feature_takes(FeatureSurvey *feature, const Sample *sample);

// For a value that it takes. `sample_number` counts the samples that were read before this one.
void survey_feature_note(FeatureSurvey *feature, const Sample *sample, int64_t sample_number);

// For an array, as well.
void survey_feature_note_axes(FeatureSurvey *feature, const Shape *shape);
