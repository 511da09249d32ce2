// Netpbm's PBM, PGM and PPM, in binary and as text.
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "transforms/codecs/image.h"

typedef struct {
    bool is_plain, is_bitmap;
    int channels;
    int64_t size[2], maxval;
    Bytes unread; // after the header, the pixels
} Header;

static bool refuse(const char *reason, Error *error) {
    return FAIL_SAMPLE(error, "cannot decode the PNM: %s", reason);
}

static bool recognises(Bytes bytes) {
    return bytes.size >= 3 && bytes.data[0] == 'P' && bytes.data[1] >= '1' && bytes.data[1] <= '6' &&
           (isspace(bytes.data[2]) || bytes.data[2] == '#');
}

// EOF at the end. A comment goes with its line end, even in the middle of a number.
static int next_character(Bytes *text) {
    for (bool in_comment = false; text->size > 0;) {
        int character = *text->data++;
        text->size--;
        if (!in_comment && character != '#')
            return character;
        in_comment = character != '\n' && character != '\r';
    }
    return EOF;
}

// Also takes the one space that ends it. A bitmap's digits need none.
static bool read_number(Bytes *text, bool is_one_digit, int64_t *number, Error *error) {
    int character = next_character(text);
    while (isspace(character))
        character = next_character(text);
    if (character == EOF)
        return refuse("the file is truncated", error);
    for (*number = 0; character != EOF && !isspace(character); character = next_character(text)) {
        if (!isdigit(character))
            return refuse("it has something else where a whole number should be", error);
        *number = size_add(size_multiply(*number, 10), character - '0');
        if (is_one_digit)
            break;
    }
    return true;
}

static int64_t binary_row_bytes(const Header *header) {
    return header->is_bitmap
               ? ceil_div(header->size[1], 8)
               : size_multiply(header->size[1], (int64_t)header->channels * (header->maxval > 255 ? 2 : 1));
}

static bool read_header(Bytes bytes, Header *header, Error *error) {
    int kind = bytes.data[1] - '1';
    *header = (Header){kind < 3, kind % 3 == 0, kind % 3 == 2 ? 3 : 1, .maxval = 1,
                       .unread = {bytes.data + 2, bytes.size - 2}};
    Bytes *text = &header->unread;
    if (!read_number(text, false, &header->size[1], error) ||
        !read_number(text, false, &header->size[0], error) ||
        (!header->is_bitmap && !read_number(text, false, &header->maxval, error)))
        return false;
    return (header->maxval >= 1 && header->maxval <= UINT16_MAX) ||
           refuse("its largest value must be from 1 to 65535", error);
}

static bool read_size(Image *image, Error *error) {
    Header header;
    if (!read_header(image->bytes, &header, error))
        return false;
    image->size[0] = header.size[0];
    image->size[1] = header.size[1];
    image->values = (StoredValues){header.maxval > 255 ? DTYPE_UINT16 : DTYPE_UINT8, header.channels,
                                   header.channels == 1, .black = header.is_bitmap};
    return true;
}

static bool check_length(const Header *header, Error *error) {
    Bytes pixels = header->unread;
    int64_t least =
        header->size[0] * (header->is_plain ? header->size[1] * header->channels : binary_row_bytes(header));
    if ((int64_t)pixels.size < least)
        return refuse("the file is truncated", error);
    if (!header->is_plain && (int64_t)pixels.size > least && pixels.data[-1] == '\r' &&
        pixels.data[0] == '\n')
        return refuse("its header ends with CR LF, which shifts the pixels; it was written or copied as text",
                      error);
    return true;
}

static void store(const Header *header, uint8_t *row, int64_t index, int64_t value) {
    if (header->maxval > 255)
        ((uint16_t *)row)[index] = (uint16_t)value;
    else
        row[index] = (uint8_t)value;
}

static int load(const Header *header, const uint8_t *row, int64_t index) {
    return header->maxval > 255 ? ((const uint16_t *)row)[index] : row[index];
}

// All of it, so that a fault shows whatever the crop.
static bool read_plain(Header *header, const Region *region, Pixels out, Error *error) {
    int64_t first = region->first[1] * header->channels, count = region->count[1] * header->channels, value;
    for (int64_t y = -region->first[0]; y < header->size[0] - region->first[0]; y++) {
        for (int64_t i = -first; i < header->size[1] * header->channels - first; i++) {
            if (!read_number(&header->unread, header->is_bitmap, &value, error))
                return false;
            if (value > header->maxval)
                return refuse("it has a value above the largest that its header allows", error);
            if (y >= 0 && y < region->count[0] && i >= 0 && i < count)
                store(header, out.data + y * out.stride, i, value);
        }
    }
    return true;
}

static void read_binary(const Header *header, const Region *region, Pixels out) {
    int64_t first = region->first[1] * header->channels, count = region->count[1] * header->channels;
    for (int64_t y = 0; y < region->count[0]; y++) {
        const uint8_t *in = header->unread.data + (region->first[0] + y) * binary_row_bytes(header);
        uint8_t *row = out.data + y * out.stride;
        if (header->is_bitmap)
            for (int64_t i = 0; i < count; i++)
                row[i] = in[(first + i) / 8] >> (7 - (first + i) % 8) & 1;
        else if (header->maxval > 255)
            for (int64_t i = 0; i < count; i++)
                store(header, row, i, in[2 * (first + i)] << 8 | in[2 * (first + i) + 1]);
        else
            memcpy(row, in + first, count);
    }
}

static bool read_values(const Image *image, const Region *region, Header *header, Pixels *pixels,
                        Scratch *scratch, Error *error) {
    if (!read_header(image->bytes, header, error) || !check_length(header, error) ||
        !image_allocate(region, image_value_bytes(image), pixels, scratch, error))
        return false;
    if (header->is_plain)
        return read_plain(header, region, *pixels, error);
    read_binary(header, region, *pixels);
    return true;
}

static bool decode_values(const Image *image, const Region *region, Pixels *pixels, Scratch *scratch,
                          Error *error) {
    return read_values(image, region, &(Header){0}, pixels, scratch, error);
}

// Pillow scales deep grey to 16 bits, of which the high byte is kept, and all else to 8.
static uint8_t level_of(const Header *header, int value) {
    double share = (double)value / (double)header->maxval;
    if (header->is_bitmap)
        return value ? 0 : 255;
    return header->channels == 1 && header->maxval > 255 ? lrint(share * UINT16_MAX) >> 8
                                                         : lrint(share * 255);
}

static bool decode(const Image *image, const Region *region, Pixels *pixels, Scratch *scratch, Error *error) {
    Header header;
    if (!read_values(image, region, &header, pixels, scratch, error))
        return false;
    if (header.channels == 3 && header.maxval == 255)
        return true;
    Pixels values = *pixels;
    uint8_t *levels = scratch_alloc(scratch, header.maxval + 1, error);
    if (!levels || !image_allocate(region, 3, pixels, scratch, error))
        return false;
    for (int value = 0; value <= header.maxval; value++)
        levels[value] = level_of(&header, value);
    for (int64_t y = 0; y < region->count[0]; y++) {
        const uint8_t *in = values.data + y * values.stride;
        uint8_t *out = pixels->data + y * pixels->stride;
        for (int64_t i = 0; i < 3 * region->count[1]; i++)
            out[i] = levels[min64(load(&header, in, header.channels == 3 ? i : i / 3), header.maxval)];
    }
    return true;
}

const ImageCodec pnm_codec = {
    .name = "PNM",
    .recognises = recognises,
    .read_size = read_size,
    .decode = decode,
    .decode_values = decode_values,
};
