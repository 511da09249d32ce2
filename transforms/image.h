// Encoded images. The format comes from the bytes, never from a name.
#pragma once

#include "base/scratch.h"

// Far above any camera's photo, and refused before anything is allocated.
#define IMAGE_MAX_PIXELS ((int64_t)1 << 28)

typedef struct ImageCodec ImageCodec;

typedef struct {
    const ImageCodec *codec;
    Bytes bytes;
    int64_t size[2]; // height, width
    int turned_from; // the EXIF orientation that decoding undoes, or 0
} Image;

typedef struct {
    int64_t first[2], count[2];
} Region;

// Pixels in scratch, starting at a region's corner.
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
};

extern const ImageCodec jpeg_codec, png_codec, webp_codec, bmp_codec, gif_codec;

// Palette indices or grey values, each `width` bytes wide. A width of 3 gives RGB.
bool png_decode_values(const Image *image, int width, uint8_t *out, Error *error);

// For codecs that decode the whole image: returns room for it, and points `pixels` at the region there.
uint8_t *image_canvas(const Image *image, const Region *region, Pixels *pixels, Scratch *scratch,
                      Error *error);

// NULL if the bytes do not start as an image does.
const ImageCodec *image_codec_of(Bytes bytes);

// Reads only the header.
bool image_open(Image *image, Bytes bytes, Error *error);

// The EXIF orientation, from 1 to 8. It is 1 if the image has none that can be read.
int image_orientation(const Image *image);

// From here on, the size and regions are those of the image as its orientation shows it.
void image_turn_upright(Image *image);

// `channels` is 3 or 1.
bool image_decode(const Image *image, const Region *region, int channels, Pixels *pixels, Scratch *scratch,
                  Error *error);
