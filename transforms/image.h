// Encoded images. The format comes from the bytes, never from a name.
#pragma once

#include "base/scratch.h"

// Far above any camera's photo, and refused before anything is allocated.
#define IMAGE_MAX_PIXELS ((int64_t)1 << 28)

typedef struct ImageCodec ImageCodec;
typedef uint64_t SeekMark;

typedef struct {
    const ImageCodec *codec;
    Bytes bytes;
    int64_t size[2]; // height, width
    int turned_from; // the EXIF orientation that decoding undoes, or 0
    int orientation; // if the bytes no longer say it
    int halvings;    // how often a JPEG's decoding halves it; `size` is after that
    bool may_shrink;
    int64_t mark_count;    // that entering a JPEG at a crop takes, or 0 if it cannot be
    const SeekMark *marks; // optional
} Image;

typedef struct {
    int64_t first[2], count[2];
} Region;

// Starting at a region's corner. Those that decoding gives may be a cache's, and are only to be read.
typedef struct {
    uint8_t *data;
    ptrdiff_t stride;
} Pixels;

struct ImageCodec {
    const char *name;
    bool (*recognises)(Bytes bytes);
    bool (*read_size)(Image *image, Error *error);
    // To 8-bit RGB. The region's pixels are those that a full decode would give.
    bool (*decode)(const Image *image, const Region *region, Pixels *pixels, Scratch *scratch, Error *error);
    // Optional. Empty if there is none.
    Bytes (*find_exif)(Bytes bytes);
    int most_halvings; // that decoding can do
};

extern const ImageCodec jpeg_codec, png_codec, webp_codec, bmp_codec, gif_codec;

// Palette indices or grey values, each `width` bytes wide. A width of 3 gives RGB.
bool png_decode_values(const Image *image, int width, uint8_t *out, Error *error);

// For codecs that decode the whole image: returns room for it, and points `pixels` at the region there.
uint8_t *image_canvas(const Image *image, const Region *region, Pixels *pixels, Scratch *scratch,
                      Error *error);

// Pillow's weights. They add up to one, so grey stays exact.
static inline uint8_t image_grey_of(const uint8_t *rgb) {
    return (19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + 32768) >> 16;
}

// NULL if the bytes do not start as an image does.
const ImageCodec *image_codec_of(Bytes bytes);

// Reads only the header.
bool image_open(Image *image, Bytes bytes, Error *error);

// Stands for an image that was decoded whole, to dense RGB with slack.
Image image_from_pixels(const uint8_t *pixels, const int64_t size[2], int orientation);

// Finds all its marks. False if it is damaged anywhere, or memory is short.
bool image_jpeg_mark(const Image *image, SeekMark *marks, Scratch *scratch);

// If the image may shrink, makes it and the region as much smaller as leaves the region this size.
void image_shrink(Image *image, Region *region, const int64_t size[2]);

// The EXIF orientation, from 1 to 8. It is 1 if the image has none that can be read.
int image_orientation(const Image *image);

// From here on, the size and regions are those of the image as its orientation shows it.
void image_turn_upright(Image *image);

// `channels` is 3 or 1.
bool image_decode(const Image *image, const Region *region, int channels, Pixels *pixels, Scratch *scratch,
                  Error *error);
