// One field of one sample on its way through the sample transforms.
//
// Work is put off until the pixels are needed: a crop narrows what is decoded, and a crop or flip after
// a resize only changes which outputs the resize makes. The result is as if each step had run alone.
#pragma once

#include "transforms/codecs/image.h"
#include "transforms/pixels/resize.h"
#include "transforms/random.h"
#include "transforms/tensor.h"

// What the entries of a list are, if each belongs to one of the sample's objects.
typedef enum {
    OBJECTS_NONE,
    OBJECTS_BOXES, // as `decode_boxes` gives them
    OBJECTS_POINTS,
    OBJECTS_INSTANCES,
    OBJECTS_OTHER, // such as classes, or any of the above after padding
} ObjectKind;

// What holds for a field, once one of its steps or its leader has made it so.
enum {
    TRAIT_MAY_FLIP = 1,
    TRAIT_MAY_WARP = 2,
    TRAIT_FOLLOWS_IMAGE = 4,
    TRAIT_FOLLOWS_OBJECTS = 8,
    TRAIT_HAS_BOXES = 16,
    TRAIT_HAS_BANDS = 32, // from `decode_bands`, so its last axis is channels however long it is
    TRAIT_IN_PATCHES = 128,
};

// What is known of a field's samples before any is read.
typedef struct {
    DType dtype;
    Shape shape;
    bool is_mask;
    ObjectKind objects;
    unsigned traits;
    int64_t image_size[2]; // that its objects lie in
} SampleSpec;

typedef struct {
    DType dtype;
    Shape shape; // after all that is pending; for bytes, their length
    // The elements, which need not be aligned. Their buffer has slack.
    const uint8_t *data;
    int64_t strides[MAX_RANK]; // in bytes

    Image image; // has a codec while the decoding is pending, which a cache may begin while it is bytes
    Region region;
    bool is_mirrored[2];             // the region is, on each axis
    Resize resize;                   // has a method while it is pending
    const struct Deferred *deferred; // any other way of making the elements, which then excludes those above

    int64_t stated_size[2]; // of an image that is still bytes, if its dataset states a height and a width
} Sample;

typedef struct {
    int64_t ns;                        // of CPU time
    int64_t jpegs[JPEG_DECODER_COUNT]; // that each decoder made
} DecodeWork;

static inline void decode_work_add(DecodeWork *total, const DecodeWork *more) {
    total->ns += more->ns;
    for (int i = 0; i < JPEG_DECODER_COUNT; i++)
        total->jpegs[i] += more->jpegs[i];
}

struct PythonFunction;

// A field that a transform of another looks at.
typedef struct {
    Sample sample;
    const struct Objects *objects; // if it is a list of them
} Guide;

// What the evaluator of a row lends to the transforms.
typedef struct SampleContext {
    Scratch *scratch;
    SampleKey sample_key;
    uint64_t salt;             // sets the draws of this field or view apart
    Random random;             // of the transform that is running
    int branch;                // that a transform with branches has drawn
    const SampleSpec *learned; // what that transform made of the first sample, if it has no shape rule
    bool is_mask;
    // Flips and padding leave the decoding pending. Otherwise they decode all that is left of the image,
    // which decides whether damage outside a later crop makes the sample bad, so it must stay as it was
    // released.
    bool decodes_late;
    struct Trace *trace;
    const struct Trace *leader; // of the field that this one follows, or NULL
    struct Observer *observer;  // usually NULL
    // Gives the field that the running transform names, in the geometry that `sample` has so far.
    bool (*load_guide)(struct SampleContext *context, const Sample *sample, Guide *guide, Error *error);
    // Gives the list that the running transform names. It is empty if the sample lacks it.
    bool (*load_list)(struct SampleContext *context, const char *name, Sample *list, Error *error);
    // Replaces the sample with what a user's function makes of it.
    bool (*call_function)(struct SampleContext *context, const struct PythonFunction *function,
                          Sample *sample, Error *error);
    struct StepTrial *trial; // usually NULL
    DecodeWork decoding;
} SampleContext;

// Elements that are made only when they are written. Each kind starts its own structure with this.
typedef struct Deferred {
    bool (*write)(const Sample *sample, uint8_t *out, SampleContext *context, Error *error);
    // Optional, for the axes before the channels. They leave the sample's shape to their caller.
    bool (*crop)(Sample *sample, int axis, int64_t first, int64_t count, SampleContext *context,
                 Error *error);
    bool (*flip)(Sample *sample, int axis, SampleContext *context, Error *error);
} Deferred;

// Widens `spec` to cover `other` too. False if they differ in more than their sizes.
bool sample_spec_cover(SampleSpec *spec, const SampleSpec *other);

Sample sample_dense(DType dtype, const Shape *shape, const void *data);
Sample sample_from_bytes(Bytes bytes);
Bytes sample_bytes(const Sample *sample);
Sample sample_from_list(const Bytes *items, int64_t count);
const Bytes *sample_items(const Sample *sample);

// Whether nothing is pending, and the elements lie in C order.
bool sample_is_dense(const Sample *sample);

// These copy into scratch.
bool sample_from_text(Sample *sample, const char *text, size_t length, Scratch *scratch, Error *error);
bool sample_from_int(Sample *sample, int64_t value, Scratch *scratch, Error *error);

// Turns bytes into an image. `upright` applies its EXIF orientation.
bool sample_decode(Sample *sample, int channels, bool upright, Error *error);

// Turns bytes into an image's stored values: all its bands, or a mask's one. The sample has the file's type,
// which the caller may then replace with the one that decoding is to convert to.
bool sample_decode_values(Sample *sample, ImageUse use, Error *error);

// Turns an opened image that is still bytes into what decoding it whole keeps: RGB as it is stored, or its
// bands.
bool sample_decode_as_stored(Sample *sample, ImageUse use, Error *error);

// Decodes all of an opened image that is still bytes, so that its decoder and the crops after that only
// point into its pixels. After a failure the sample is as it was.
bool sample_decode_whole(Sample *sample, ImageUse use, SampleContext *context, Error *error);

// Does the decoding, without a copy, or else what is deferred. A resize stays pending.
bool sample_finish_decoding(Sample *sample, SampleContext *context, Error *error);

// The range must lie inside the axis.
bool sample_crop(Sample *sample, int axis, int64_t first, int64_t count, SampleContext *context,
                 Error *error);
bool sample_flip(Sample *sample, int axis, SampleContext *context, Error *error);
bool sample_resize(Sample *sample, const int64_t size[2], ResizeMethod method, bool antialias,
                   SampleContext *context, Error *error);

// Does what is pending and writes the elements in C order.
bool sample_write(Sample *sample, uint8_t *out, SampleContext *context, Error *error);

// The same, into scratch. Returns the elements, which the caller may change.
uint8_t *sample_realize(Sample *sample, SampleContext *context, Error *error);
