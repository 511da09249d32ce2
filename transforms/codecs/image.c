#include "transforms/codecs/image.h"

#include <string.h>

#include "base/text.h"
#include "transforms/codecs/exif.h"
#include "transforms/kernels/color.h"

static const ImageCodec *const codecs[] = {&jpeg_codec, &png_codec,  &webp_codec, &bmp_codec,
                                           &gif_codec,  &tiff_codec, &pnm_codec};

static bool refuse_unknown(Bytes bytes, Error *error) {
    if (bytes.size == 0)
        return FAIL_SAMPLE(error, "the image is empty");
    if (bytes.size >= 8 && (memcmp(bytes.data + 4, "ftyp", 4) == 0 || memcmp(bytes.data + 4, "jP  ", 4) == 0))
        return FAIL_SAMPLE(error, "this looks like %s, which only a `python` step can decode",
                           bytes.data[4] == 'j' ? "JPEG 2000" : "AVIF, HEIC or a video");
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
    if (image->orientation) {
        image_turn_upright(image);
        image->orientation = 1;
    }
    return true;
}

static int64_t pixel_bytes_of(const Image *image) {
    return image->use == IMAGE_AS_RGB ? 3 : image_value_bytes(image);
}

static ImageDecode *decoder_of(const Image *image) {
    return image->use == IMAGE_AS_RGB ? image->codec->decode : image->codec->decode_values;
}

static Pixels corner_of(const Image *image, uint8_t *whole, ptrdiff_t stride, const Region *region) {
    return (Pixels){whole + region->first[0] * stride + region->first[1] * pixel_bytes_of(image), stride};
}

bool image_allocate(const Region *region, int64_t pixel_bytes, Pixels *pixels, Scratch *scratch,
                    Error *error) {
    ptrdiff_t stride = region->count[1] * pixel_bytes;
    *pixels = (Pixels){scratch_alloc(scratch, region->count[0] * stride, error), stride};
    return pixels->data != NULL;
}

uint8_t *image_canvas(const Image *image, const Region *region, Pixels *pixels, Scratch *scratch,
                      Error *error) {
    ptrdiff_t stride = image->size[1] * pixel_bytes_of(image);
    uint8_t *canvas = scratch_alloc(scratch, stride * image->size[0], error);
    if (canvas)
        *pixels = corner_of(image, canvas, stride, region);
    return canvas;
}

static bool point_at_pixels(const Image *image, const Region *region, Pixels *pixels, Scratch *scratch,
                            Error *error) {
    (void)scratch;
    (void)error;
    *pixels = corner_of(image, (uint8_t *)image->bytes.data, image->stride, region);
    return true;
}

Image image_from_pixels(Pixels pixels, const int64_t size[2], StoredValues values, int orientation) {
    static const ImageCodec decoded = {
        .name = "decoded",
        .decode = point_at_pixels,
        .decode_values = point_at_pixels,
    };
    return (Image){&decoded,
                   {pixels.data, size[0] * pixels.stride},
                   {size[0], size[1]},
                   .orientation = orientation,
                   .stride = pixels.stride,
                   .values = values};
}

void image_shrink(Image *image, Region *region, const int64_t size[2]) {
    if (!image->may_shrink)
        return;
    while (image->halvings < image->codec->max_halvings &&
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
    if (image->turned_from)
        return;
    image->turned_from = image_orientation(image);
    if (turns[image->turned_from].transposes)
        memcpy(image->size, (int64_t[]){image->size[1], image->size[0]}, sizeof image->size);
}

static ALWAYS_INLINE void gather(Pixels out, const uint8_t *in, const ptrdiff_t steps[2],
                                 const Region *region, int64_t width) {
    for (int64_t y = 0; y < region->count[0]; y++)
        for (int64_t x = 0; x < region->count[1]; x++)
            memcpy(out.data + y * out.stride + width * x, in + y * steps[0] + x * steps[1], width);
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
    int64_t width = pixel_bytes_of(image);
    if (!image_allocate(region, width, pixels, scratch, error) ||
        !decoder_of(image)(&stored, &part, &in, scratch, error))
        return false;
    pixels->is_from_jpeg = in.is_from_jpeg;
    pixels->jpeg_decoder = in.jpeg_decoder;
    ptrdiff_t steps[2];
    for (int axis = 0; axis < 2; axis++) {
        steps[axis] = axis ^ transposes ? width : in.stride;
        if (reverses[axis]) {
            in.data += (region->count[axis] - 1) * steps[axis];
            steps[axis] = -steps[axis];
        }
    }
    if (width == 3)
        gather(*pixels, in.data, steps, region, 3);
    else
        gather(*pixels, in.data, steps, region, width);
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
            grey[y * width + x] = color_grey_of(row + 3 * x);
    }
    pixels->data = grey;
    pixels->stride = width;
    return true;
}

bool image_decode(const Image *image, const Region *region, int channels, Pixels *pixels, Scratch *scratch,
                  Error *error) {
    for (int axis = 0; axis < 2; axis++)
        assert(region->first[axis] >= 0 && region->first[axis] + region->count[axis] <= image->size[axis]);
    if (!(image->turned_from > 1 ? decode_turned : decoder_of(image))(image, region, pixels, scratch, error))
        return false;
    return image->use != IMAGE_AS_RGB || channels != 1 || rgb_to_grey(pixels, region, scratch, error);
}
