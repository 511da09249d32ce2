#include "transforms/image.h"

#include <string.h>

#include "base/text.h"
#include "transforms/exif.h"

static const ImageCodec *const codecs[] = {&jpeg_codec, &png_codec, &webp_codec, &bmp_codec, &gif_codec};

static bool refuse_unknown(Bytes bytes, Error *error) {
    if (bytes.size == 0)
        return FAIL_SAMPLE(error, "the image is empty");
    Text names = {0}, start = {0};
    for (size_t i = 0; i < COUNT_OF(codecs); i++)
        text_list(&names, codecs[i]->name);
    for (size_t i = 0; i < bytes.size && i < 12; i++)
        text_append(&start, bytes.data[i] >= ' ' && bytes.data[i] < 0x7F ? "%c" : "\\x%02x", bytes.data[i]);
    return FAIL_SAMPLE(error, "not an image in a known format (%s); it starts with \"%s\"", names.chars,
                       start.chars);
}

const ImageCodec *image_codec_of(Bytes bytes) {
    for (size_t i = 0; i < COUNT_OF(codecs); i++)
        if (codecs[i]->recognises(bytes))
            return codecs[i];
    return NULL;
}

bool image_open(Image *image, Bytes bytes, Error *error) {
    *image = (Image){.codec = image_codec_of(bytes), .bytes = bytes};
    if (!image->codec)
        return refuse_unknown(bytes, error);
    if (!image->codec->read_size(image, error))
        return false;
    if (image->size[0] < 1 || image->size[1] < 1 ||
        size_multiply(image->size[0], image->size[1]) > IMAGE_MAX_PIXELS)
        return FAIL_SAMPLE(error,
                           "the %s image declares %" PRId64 "x%" PRId64 " pixels; the limit is %" PRId64,
                           image->codec->name, image->size[1], image->size[0], IMAGE_MAX_PIXELS);
    return true;
}

uint8_t *image_canvas(const Image *image, const Region *region, Pixels *pixels, Scratch *scratch,
                      Error *error) {
    ptrdiff_t stride = image->size[1] * 3;
    uint8_t *canvas = scratch_alloc(scratch, stride * image->size[0], error);
    if (canvas)
        *pixels = (Pixels){canvas + region->first[0] * stride + region->first[1] * 3, stride};
    return canvas;
}

static bool point_at_pixels(const Image *image, const Region *region, Pixels *pixels, Scratch *scratch,
                            Error *error) {
    (void)scratch;
    (void)error;
    ptrdiff_t stride = image->size[1] * 3;
    *pixels =
        (Pixels){(uint8_t *)image->bytes.data + region->first[0] * stride + region->first[1] * 3, stride};
    return true;
}

Image image_from_pixels(const uint8_t *pixels, const int64_t size[2], int orientation) {
    static const ImageCodec decoded = {"decoded", .decode = point_at_pixels};
    return (Image){&decoded, {pixels, size[0] * size[1] * 3}, {size[0], size[1]}, .orientation = orientation};
}

void image_shrink(Image *image, Region *region, const int64_t size[2]) {
    if (!image->may_shrink)
        return;
    while (image->halvings < image->codec->most_halvings &&
           region->count[0] >= size[0] << (image->halvings + 1) &&
           region->count[1] >= size[1] << (image->halvings + 1))
        image->halvings++;
    image->may_shrink = false;
    int64_t factor = 1 << image->halvings;
    for (int axis = 0; axis < 2; axis++) {
        int64_t end = (region->first[axis] + region->count[axis] + factor / 2) / factor;
        region->first[axis] = (region->first[axis] + factor / 2) / factor;
        region->count[axis] = end - region->first[axis];
        image->size[axis] = ceil_div(image->size[axis], factor);
    }
}

int image_orientation(const Image *image) {
    if (image->orientation)
        return image->orientation;
    return image->codec->find_exif ? exif_orientation(image->codec->find_exif(image->bytes)) : 1;
}

// For each orientation: whether the upright image's rows are stored as columns, and which of its axes are
// stored backwards.
static const struct {
    bool transposes, reverses[2];
} turns[] = {
    [2] = {false, {false, true}}, [3] = {false, {true, true}}, [4] = {false, {true, false}},
    [5] = {true, {false, false}}, [6] = {true, {false, true}}, [7] = {true, {true, true}},
    [8] = {true, {true, false}},
};

void image_turn_upright(Image *image) {
    image->turned_from = image_orientation(image);
    if (turns[image->turned_from].transposes)
        memcpy(image->size, (int64_t[]){image->size[1], image->size[0]}, sizeof image->size);
}

static bool decode_turned(const Image *image, const Region *region, Pixels *pixels, Scratch *scratch,
                          Error *error) {
    bool transposes = turns[image->turned_from].transposes;
    const bool *reverses = turns[image->turned_from].reverses;
    Image stored = *image;
    Region part;
    for (int axis = 0; axis < 2; axis++) {
        int64_t after = image->size[axis] - region->first[axis] - region->count[axis];
        stored.size[axis ^ transposes] = image->size[axis];
        part.first[axis ^ transposes] = reverses[axis] ? after : region->first[axis];
        part.count[axis ^ transposes] = region->count[axis];
    }
    Pixels in;
    uint8_t *out = scratch_alloc(scratch, region->count[0] * region->count[1] * 3, error);
    *pixels = (Pixels){out, region->count[1] * 3};
    if (!out || !image->codec->decode(&stored, &part, &in, scratch, error))
        return false;
    ptrdiff_t steps[2];
    for (int axis = 0; axis < 2; axis++) {
        steps[axis] = axis ^ transposes ? 3 : in.stride;
        if (reverses[axis]) {
            in.data += (region->count[axis] - 1) * steps[axis];
            steps[axis] = -steps[axis];
        }
    }
    for (int64_t y = 0; y < region->count[0]; y++)
        for (int64_t x = 0; x < region->count[1]; x++)
            memcpy(out + y * pixels->stride + 3 * x, in.data + y * steps[0] + x * steps[1], 3);
    return true;
}

static bool rgb_to_grey(Pixels *pixels, const Region *region, Scratch *scratch, Error *error) {
    int64_t width = region->count[1];
    uint8_t *grey = scratch_alloc(scratch, region->count[0] * width, error);
    if (!grey)
        return false;
    for (int64_t y = 0; y < region->count[0]; y++) {
        const uint8_t *row = pixels->data + y * pixels->stride;
        for (int64_t x = 0; x < width; x++)
            grey[y * width + x] = image_grey_of(row + 3 * x);
    }
    *pixels = (Pixels){grey, width};
    return true;
}

bool image_decode(const Image *image, const Region *region, int channels, Pixels *pixels, Scratch *scratch,
                  Error *error) {
    for (int axis = 0; axis < 2; axis++)
        assert(region->first[axis] >= 0 && region->first[axis] + region->count[axis] <= image->size[axis]);
    if (!(image->turned_from > 1 ? decode_turned : image->codec->decode)(image, region, pixels, scratch,
                                                                         error))
        return false;
    return channels != 1 || rgb_to_grey(pixels, region, scratch, error);
}
