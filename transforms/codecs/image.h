// Encoded images. The format comes from the bytes, never from a name.
#pragma once

#include "base/scratch.h"
#include "transforms/tensor.h"

// Far above any camera's photo, and refused before anything is allocated.
#define IMAGE_MAX_PIXELS ((int64_t)1 << 28)

enum { IMAGE_MAX_CHANNELS = 1024 };

typedef struct ImageCodec ImageCodec;
typedef uint64_t SeekMark;

// What a file stores for each pixel, before that is turned into a colour.
typedef struct {
    DType dtype; // the narrowest that holds them
    int channels;
    bool is_grey; // or has a palette; any second channel is then alpha
    int black;    // if zero is white
    bool has_more_pages;
} StoredValues;

// What decoding is to give: colours, all the stored values, or the first channel as classes.
typedef enum { IMAGE_AS_RGB, IMAGE_AS_BANDS, IMAGE_AS_MASK } ImageUse;

typedef struct {
    const ImageCodec *codec;
    Bytes bytes;
    int64_t size[2]; // height, width
    int turned_from; // the EXIF orientation that decoding undoes, or 0
    int orientation; // if the bytes no longer say it
    int halvings;    // how often a JPEG's decoding halves it; `size` is after that
    bool may_shrink;
    ptrdiff_t stride;      // if the bytes are its pixels
    int64_t mark_count;    // that entering a JPEG at a crop takes, or 0 if it cannot be
    const SeekMark *marks; // optional
    StoredValues values;   // if the codec has `decode_values`
    ImageUse use;
} Image;

typedef struct {
    int64_t first[2], count[2];
} Region;

typedef enum { JPEG_DECODER_OWN, JPEG_DECODER_LIBJPEG, JPEG_DECODER_COUNT } JpegDecoder;

// Ends with NULL.
extern const char *const jpeg_decoder_names[];

// Which is tried first. Both give the same pixels. Call it before any other thread decodes.
void image_choose_jpeg_decoder(JpegDecoder decoder);

// Starting at a region's corner. Those that decoding gives may be a cache's, and are only to be read.
typedef struct {
    uint8_t *data;
    ptrdiff_t stride;
    bool is_from_jpeg;
    JpegDecoder jpeg_decoder; // that made them
} Pixels;

// The region's pixels are those that a full decode would give.
typedef bool ImageDecode(const Image *image, const Region *region, Pixels *pixels, Scratch *scratch,
                         Error *error);

struct ImageCodec {
    const char *name;
    bool (*recognises)(Bytes bytes);
    // An orientation that it sets is always undone.
    bool (*read_size)(Image *image, Error *error);
    ImageDecode *decode;        // to 8-bit RGB
    ImageDecode *decode_values; // optional: to what `values` describes, aligned for its type
    // Optional. Empty if there is none.
    Bytes (*find_exif)(Bytes bytes);
    int max_halvings; // that decoding can do
};

extern const ImageCodec jpeg_codec, png_codec, webp_codec, bmp_codec, gif_codec, tiff_codec, pnm_codec;

// Palette indices or grey values, each `width` bytes wide. A width of 3 gives RGB.
bool png_decode_values(const Image *image, int width, uint8_t *out, Error *error);

// For codecs that decode the whole image: returns room for it, and points `pixels` at the region there.
uint8_t *image_canvas(const Image *image, const Region *region, Pixels *pixels, Scratch *scratch,
                      Error *error);

// Room for just the region.
bool image_allocate(const Region *region, int64_t pixel_bytes, Pixels *pixels, Scratch *scratch,
                    Error *error);

static inline int64_t image_value_bytes(const Image *image) {
    return (int64_t)image->values.channels * dtype_size(image->values.dtype);
}

// NULL if the bytes do not start as an image does.
const ImageCodec *image_codec_of(Bytes bytes);

// Reads only the header.
bool image_open(Image *image, Bytes bytes, Error *error);

// Stands for an image that was decoded whole, with slack: to RGB or to its values, whichever its use will be.
Image image_from_pixels(Pixels pixels, const int64_t size[2], StoredValues values, int orientation);

// Finds all its marks. False if it is damaged anywhere, or memory is short.
bool image_jpeg_mark(const Image *image, SeekMark *marks, Scratch *scratch);

// If the image may shrink, makes it and the region as much smaller as leaves the region this size.
void image_shrink(Image *image, Region *region, const int64_t size[2]);

// The EXIF orientation, from 1 to 8. It is 1 if the image has none that can be read.
int image_orientation(const Image *image);

// From here on, the size and regions are those of the image as its orientation shows it.
void image_turn_upright(Image *image);

// `channels` is 3 or 1, and counts only for IMAGE_AS_RGB. Any other use gives the stored values.
bool image_decode(const Image *image, const Region *region, int channels, Pixels *pixels, Scratch *scratch,
                  Error *error);
