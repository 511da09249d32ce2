// TIFF as an image codec: from a page's values to the colours that Pillow gives.
#include <string.h>

#include "transforms/codecs/tiff/blocks.h"

static bool recognises(Bytes bytes) {
    static const char magics[][4] = {
        {'I', 'I', 42, 0}, {'M', 'M', 0, 42}, {'I', 'I', 43, 0}, {'M', 'M', 0, 43}};
    for (size_t i = 0; bytes.size >= 4 && i < COUNT_OF(magics); i++)
        if (memcmp(bytes.data, magics[i], 4) == 0)
            return true;
    return false;
}

static bool read_size(Image *image, Error *error) {
    TiffFile file;
    bool ok = tiff_open(&file, image->bytes, error);
    if (ok) {
        memcpy(image->size, file.size, sizeof image->size);
        image->orientation = file.orientation <= ORIENTATION_LEFTBOT ? file.orientation : 0;
        image->values = file.values;
        image->values.has_more_pages = tiff_has_more_pages(&file);
    }
    tiff_close(&file);
    return ok;
}

static bool decode_values(const Image *image, const Region *region, Pixels *pixels, Scratch *scratch,
                          Error *error) {
    TiffFile file;
    bool ok =
        tiff_open(&file, image->bytes, error) && tiff_read_blocks(&file, region, pixels, scratch, error);
    tiff_close(&file);
    return ok;
}

static bool check_colours(const TiffFile *file, Error *error) {
    const StoredValues *values = &file->values;
    bool has_levels = values->dtype == DTYPE_UINT8 || values->dtype == DTYPE_UINT16;
    bool has_colours = values->is_grey || file->photometric == PHOTOMETRIC_YCBCR ||
                       (file->photometric == PHOTOMETRIC_RGB && values->channels >= 3) ||
                       (file->photometric == PHOTOMETRIC_SEPARATED && values->channels >= 4);
    return (has_levels && has_colours) ||
           FAIL_SAMPLE(error, "this TIFF has %s of %s%s; decode_bands gives its values",
                       text_count(values->channels, "channel").chars, dtype_name(values->dtype),
                       has_levels ? ", and is not grey, RGB or CMYK" : ", which have no set black and white");
}

static int value_at(const TiffFile *file, const uint8_t *row, int64_t index) {
    return file->bits > 8 ? ((const uint16_t *)row)[index] : row[index];
}

static int level_of(const TiffFile *file, int value) {
    return file->bits >= 8 ? value >> (file->bits - 8) : value * 255 / ((1 << file->bits) - 1);
}

// The colour of each value of a grey or palette image.
static uint8_t *make_palette(const TiffFile *file, Scratch *scratch, Error *error) {
    uint16_t *map[3] = {0};
    if (file->photometric == PHOTOMETRIC_PALETTE &&
        !TIFFGetField(file->tiff, TIFFTAG_COLORMAP, &map[0], &map[1], &map[2])) {
        error_format(error, ERROR_BAD_SAMPLE, "cannot decode the TIFF: its palette is missing");
        return NULL;
    }
    uint8_t *palette = scratch_alloc(scratch, (int64_t)3 << file->bits, error);
    for (int value = 0; palette && value < 1 << file->bits; value++)
        for (int channel = 0; channel < 3; channel++)
            palette[3 * value + channel] =
                map[channel] ? map[channel][value] >> 8
                             : level_of(file, file->values.black ? file->values.black - value : value);
    return palette;
}

static void convert_row(const TiffFile *file, const uint8_t *palette, uint8_t *out, const uint8_t *in,
                        int64_t width) {
    int channels = file->values.channels, alpha_at = palette ? 1 : 3;
    bool is_cmyk = file->photometric == PHOTOMETRIC_SEPARATED;
    bool is_premultiplied = file->first_extra == EXTRASAMPLE_ASSOCALPHA && channels > alpha_at && !is_cmyk;
    for (int64_t at = 0; at < width * channels; at += channels, out += 3) {
        if (palette)
            memcpy(out, palette + (ptrdiff_t)3 * value_at(file, in, at), 3);
        for (int channel = 0; !palette && channel < 3; channel++)
            out[channel] = level_of(file, value_at(file, in, at + channel));
        if (!is_cmyk && !is_premultiplied)
            continue;
        int last = level_of(file, value_at(file, in, at + alpha_at)), light = 255 - last;
        for (int channel = 0; channel < 3; channel++)
            out[channel] = is_cmyk ? light - (out[channel] * light + 127) / 255
                           : last  ? min64(out[channel] * 255 / last, 255)
                                   : 0;
    }
}

// With 6 bits of fraction, rounded as in Pillow's tables.
static int chroma_term(double weight, int chroma) {
    return (int)(weight * (chroma - 128) * 64 + 0.5);
}

static void convert_ycbcr(uint8_t *pixel, int64_t count) {
    for (; count > 0; count--, pixel += 3) {
        int luma = pixel[0], blue = pixel[1], red = pixel[2];
        int terms[3] = {chroma_term(1.402, red), chroma_term(-0.34414, blue) + chroma_term(-0.71414, red),
                        chroma_term(1.772, blue)};
        for (int channel = 0; channel < 3; channel++)
            pixel[channel] = clamp64(luma + (terms[channel] >> 6), 0, 255);
    }
}

static bool read_colours(TiffFile *file, const Region *region, Pixels *pixels, Scratch *scratch,
                         Error *error) {
    if (!check_colours(file, error) || !tiff_read_blocks(file, region, pixels, scratch, error))
        return false;
    for (int64_t y = 0; file->photometric == PHOTOMETRIC_YCBCR && y < region->count[0]; y++)
        convert_ycbcr(pixels->data + y * pixels->stride, region->count[1]);
    if (file->values.channels == 3 && file->bits == 8)
        return true;
    Pixels values = *pixels;
    const uint8_t *palette = file->values.is_grey ? make_palette(file, scratch, error) : NULL;
    if ((file->values.is_grey && !palette) || !image_allocate(region, 3, pixels, scratch, error))
        return false;
    for (int64_t y = 0; y < region->count[0]; y++)
        convert_row(file, palette, pixels->data + y * pixels->stride, values.data + y * values.stride,
                    region->count[1]);
    return true;
}

static bool decode(const Image *image, const Region *region, Pixels *pixels, Scratch *scratch, Error *error) {
    TiffFile file;
    bool ok = tiff_open(&file, image->bytes, error) && read_colours(&file, region, pixels, scratch, error);
    tiff_close(&file);
    return ok;
}

const ImageCodec tiff_codec = {
    .name = "TIFF",
    .recognises = recognises,
    .read_size = read_size,
    .decode = decode,
    .decode_values = decode_values,
};
