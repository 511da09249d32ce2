#include <stdlib.h>
#include <string.h>

#include "transforms/codecs/stb.h"

enum {
    PIXELS_OFFSET_AT = 10,
    INFO_AT = 14,
    OS2_INFO_SIZE = 12,
    WINDOWS_INFO_SIZE = 40,
    LARGEST_INFO_SIZE = 124
};
enum { UNCOMPRESSED = 0, BIT_FIELDS = 3 };

typedef struct {
    int64_t width, height; // a negative height stores the top row first
    int64_t depth, compression;
    int64_t palette_at, palette_entry_size, pixels_at;
} Header;

static bool refuse(const char *reason, Error *error) {
    return FAIL_SAMPLE(error, "cannot decode the BMP: %s", reason);
}

static bool recognises(Bytes bytes) {
    return bytes.size >= INFO_AT + 4 && memcmp(bytes.data, "BM", 2) == 0 &&
           load_le32(bytes.data + INFO_AT) <= LARGEST_INFO_SIZE;
}

static bool read_header(Bytes bytes, Header *header, Error *error) {
    const uint8_t *info = bytes.data + INFO_AT;
    uint32_t size = load_le32(info);
    if (size != OS2_INFO_SIZE && size < WINDOWS_INFO_SIZE)
        return refuse("its header is damaged", error);
    if (bytes.size < INFO_AT + size)
        return refuse("the file is truncated", error);
    if (size == OS2_INFO_SIZE)
        *header =
            (Header){load_le16(info + 4), load_le16(info + 6), load_le16(info + 10), .palette_entry_size = 3};
    else
        *header = (Header){(int32_t)load_le32(info + 4), (int32_t)load_le32(info + 8), load_le16(info + 14),
                           load_le32(info + 16), .palette_entry_size = 4};
    header->palette_at = INFO_AT + size;
    header->pixels_at = load_le32(bytes.data + PIXELS_OFFSET_AT);
    return true;
}

static bool read_size(Image *image, Error *error) {
    Header header;
    if (!read_header(image->bytes, &header, error))
        return false;
    image->size[0] = llabs(header.height);
    image->size[1] = header.width;
    return true;
}

// stb_image takes a colour that a short palette lacks from uninitialised memory, so it gets a full palette.
static bool fill_palette(Bytes *file, const Header *header, int64_t pixel_bytes, Scratch *scratch,
                         Error *error) {
    enum { PALETTE_AT = INFO_AT + WINDOWS_INFO_SIZE, COLOURS = 256, PIXELS_AT = PALETTE_AT + 4 * COLOURS };
    uint8_t *copy = scratch_alloc(scratch, PIXELS_AT + pixel_bytes, error);
    if (!copy)
        return false;
    memset(copy, 0, PIXELS_AT);
    memcpy(copy, file->data, 2);
    const uint32_t words[] = {PIXELS_AT, WINDOWS_INFO_SIZE, header->width, header->height,
                              1 | header->depth << 16};
    for (size_t i = 0; i < sizeof words; i++)
        copy[PIXELS_OFFSET_AT + i] = words[i / 4] >> i % 4 * 8;
    int64_t colours = min64((header->pixels_at - header->palette_at) / header->palette_entry_size, COLOURS);
    for (int64_t i = 0; i < colours; i++)
        memcpy(copy + PALETTE_AT + 4 * i, file->data + header->palette_at + i * header->palette_entry_size,
               3);
    memcpy(copy + PIXELS_AT, file->data + header->pixels_at, pixel_bytes);
    *file = (Bytes){copy, PIXELS_AT + pixel_bytes};
    return true;
}

static bool decode(const Image *image, const Region *region, Pixels *pixels, Scratch *scratch, Error *error) {
    Header header;
    Bytes file = image->bytes;
    if (!read_header(file, &header, error))
        return false;
    if (header.compression != UNCOMPRESSED && header.compression != BIT_FIELDS)
        return refuse("only uncompressed ones are read; convert it to PNG", error);
    if (header.pixels_at < header.palette_at || header.depth == 0 || header.depth > 32)
        return refuse("its header is damaged", error);
    // Some writers leave out the last row's padding.
    int64_t row_bytes = ceil_div(header.width * header.depth, 8);
    int64_t pixel_bytes = round_up(row_bytes, 4) * (image->size[0] - 1) + row_bytes;
    if (header.pixels_at + pixel_bytes > (int64_t)file.size)
        return refuse("the file is truncated", error);
    if (header.depth < 16 && !fill_palette(&file, &header, pixel_bytes, scratch, error))
        return false;
    uint8_t *canvas = image_canvas(image, region, pixels, scratch, error);
    return canvas &&
           image_stb_decode("BMP", file, image->size, (Pixels){canvas, pixels->stride}, scratch, error);
}

const ImageCodec bmp_codec = {
    .name = "BMP",
    .recognises = recognises,
    .read_size = read_size,
    .decode = decode,
    .find_exif = NULL,
};
