#include "transforms/image.h"

#include "base/text.h"

static const ImageCodec *const codecs[] = {&jpeg_codec, &png_codec};

static bool refuse_unknown(Bytes bytes, Error *error) {
    if (bytes.size == 0)
        return FAIL(error, ERROR_BAD_SAMPLE, "the image is empty");
    Text names = {0}, start = {0};
    for (size_t i = 0; i < COUNT_OF(codecs); i++)
        text_list(&names, codecs[i]->name);
    for (size_t i = 0; i < bytes.size && i < 12; i++)
        text_append(&start, bytes.data[i] >= ' ' && bytes.data[i] < 0x7F ? "%c" : "\\x%02x", bytes.data[i]);
    return FAIL(error, ERROR_BAD_SAMPLE, "not an image in a known format (%s); it starts with \"%s\"",
                names.chars, start.chars);
}

bool image_open(Image *image, Bytes bytes, Error *error) {
    *image = (Image){.bytes = bytes};
    for (size_t i = 0; i < COUNT_OF(codecs) && !image->codec; i++)
        if (codecs[i]->recognises(bytes))
            image->codec = codecs[i];
    if (!image->codec)
        return refuse_unknown(bytes, error);
    if (!image->codec->read_size(image, error))
        return false;
    if (image->size[0] < 1 || image->size[1] < 1 ||
        size_multiply(image->size[0], image->size[1]) > IMAGE_MAX_PIXELS)
        return FAIL(error, ERROR_BAD_SAMPLE,
                    "the %s image declares %" PRId64 "x%" PRId64 " pixels; the limit is %" PRId64,
                    image->codec->name, image->size[1], image->size[0], IMAGE_MAX_PIXELS);
    return true;
}

// Pillow's weights. They add up to one, so grey stays exact.
static void rgb_to_grey(const Pixels *pixels, const Region *region) {
    for (int64_t y = 0; y < region->count[0]; y++) {
        uint8_t *row = pixels->data + y * pixels->stride;
        for (int64_t x = 0; x < region->count[1]; x++)
            row[x] = (row[3 * x] * 19595 + row[3 * x + 1] * 38470 + row[3 * x + 2] * 7471 + 0x8000) >> 16;
    }
}

bool image_decode(const Image *image, const Region *region, int channels, Pixels *pixels, Scratch *scratch,
                  Error *error) {
    for (int axis = 0; axis < 2; axis++)
        assert(region->first[axis] >= 0 && region->first[axis] + region->count[axis] <= image->size[axis]);
    if (!image->codec->decode(image, region, pixels, scratch, error))
        return false;
    if (channels == 1)
        rgb_to_grey(pixels, region);
    return true;
}
