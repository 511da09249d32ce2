// One field of one sample on its way through the sample transforms.
//
// Work is put off until the pixels are needed: a crop narrows what is decoded, and a crop or flip after
// a resize only changes which outputs the resize makes. The result is as if each step had run alone.
#pragma once

#include "transforms/image.h"
#include "transforms/random.h"
#include "transforms/resize.h"
#include "transforms/tensor.h"

// What is known of a field's samples before any is read.
typedef struct {
    DType dtype;
    Shape shape;
    bool is_mask;
} SampleSpec;

typedef struct {
    DType dtype;
    Shape shape; // after all that is pending; for bytes, their length
    // The elements, which need not be aligned. Their buffer has slack.
    const uint8_t *data;
    int64_t strides[MAX_RANK]; // in bytes

    Image image; // has a codec while the decoding is pending, which a cache may begin while it is bytes
    Region region;
    Resize resize; // has a method while it is pending
} Sample;

// What a transform made of some bytes, for when it meets them again in the same sample.
typedef struct {
    const void *input, *params;
    Bytes output;
} Memo;

enum { MEMO_COUNT = 4 };

// What a worker lends to the transforms.
typedef struct {
    Scratch *scratch;
    Occasion occasion;
    Random random;             // of the transform that is running
    bool decodes_whole_images; // to find damage that a crop would miss
    bool is_mask;
    Sample *guide; // the field that the running transform names, as far as the same transform
    Memo memos[MEMO_COUNT];
    int memo_count;
    int64_t decode_ns;
} SampleContext;

Sample sample_dense(DType dtype, const Shape *shape, const void *data);
Sample sample_from_bytes(Bytes bytes);
Bytes sample_bytes(const Sample *sample);

// These copy into scratch.
bool sample_from_text(Sample *sample, const char *text, size_t length, Scratch *scratch, Error *error);
bool sample_from_int(Sample *sample, int64_t value, Scratch *scratch, Error *error);

// Turns bytes into an image. `upright` applies its EXIF orientation.
bool sample_decode(Sample *sample, int channels, bool upright, Error *error);

// The range must lie inside the axis.
bool sample_crop(Sample *sample, int axis, int64_t first, int64_t count, SampleContext *context,
                 Error *error);
bool sample_flip(Sample *sample, int axis, SampleContext *context, Error *error);
bool sample_resize(Sample *sample, const int64_t size[2], ResizeMethod method, bool antialias,
                   SampleContext *context, Error *error);

// Grows the sample to `shape`, with `before[axis]` new elements in front on each axis.
bool sample_pad(Sample *sample, const Shape *shape, const int64_t *before, double value,
                SampleContext *context, Error *error);

// Does what is pending and writes the elements in C order.
bool sample_write(Sample *sample, uint8_t *out, SampleContext *context, Error *error);

// The same, into scratch. Returns the elements, which the caller may change.
uint8_t *sample_realize(Sample *sample, SampleContext *context, Error *error);
