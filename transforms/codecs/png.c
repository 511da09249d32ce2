#include <png.h>
#include <stdlib.h>
#include <string.h>

#include "transforms/codecs/image.h"

typedef struct {
    Bytes unread;
    Error *error;
    bool lacked_memory;
} Reader;

static void on_error(png_structp png, const char *message) {
    Reader *reader = png_get_error_ptr(png);
    error_format(reader->error, reader->lacked_memory ? ERROR_MEMORY : ERROR_BAD_SAMPLE,
                 "cannot decode the PNG: %s", message);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, const char *message) {
    (void)png;
    (void)message;
}

static void *allocate(png_structp png, size_t size) {
    void *memory = malloc(size);
    ((Reader *)png_get_mem_ptr(png))->lacked_memory |= !memory;
    return memory;
}

static void read_bytes(png_structp png, uint8_t *out, size_t size) {
    Bytes *unread = &((Reader *)png_get_io_ptr(png))->unread;
    if (size > unread->size)
        png_error(png, "the file is truncated");
    memcpy(out, unread->data, size);
    *unread = (Bytes){unread->data + size, unread->size - size};
}

enum { RGB_BYTES = 3, LIBRARY_BYTES_PER_COLUMN = 16 }; // libpng holds two rows of up to 16-bit RGBA

static void ask_for_values(png_structp png, png_infop info, int width) {
    int type = png_get_color_type(png, info);
    if (type != PNG_COLOR_TYPE_PALETTE && (type & PNG_COLOR_MASK_COLOR))
        png_error(png, "a mask must have a palette or be grey, and this one is RGB");
    if ((png_get_bit_depth(png, info) == 16) != (width == 2))
        png_error(png, width == 2 ? "this mask does not have 16 bits"
                                  : "this mask has 16 bits; use `decode_mask: uint16`");
    png_set_packing(png);
    png_set_swap(png);
}

// With `width` bytes a pixel, which are RGB or a mask's values, unless the image is to give its bands.
static bool read_guarded(png_structp png, png_infop info, const Image *image, int width, uint8_t *rows) {
    if (setjmp(png_jmpbuf(png)))
        return false;
    // No ancillary chunk changes a pixel here, and a compressed one can be a bomb.
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_read_info(png, info);
    if (image->use == IMAGE_AS_BANDS) {
        png_set_packing(png);
        png_set_swap(png);
    } else if (width == RGB_BYTES) {
        png_set_expand(png);
        png_set_strip_16(png);
        png_set_gray_to_rgb(png);
    } else {
        ask_for_values(png, info, width);
    }
    if (image->use != IMAGE_AS_BANDS)
        png_set_strip_alpha(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    if (png_get_image_height(png, info) != image->size[0] ||
        (int64_t)png_get_rowbytes(png, info) != image->size[1] * width)
        png_error(png, "the header is not first");
    for (int pass = 0; pass < passes; pass++)
        for (int64_t y = 0; y < image->size[0]; y++)
            png_read_row(png, rows + y * image->size[1] * width, NULL);
    return true;
}

bool png_decode_values(const Image *image, int width, uint8_t *out, Error *error) {
    Reader reader = {image->bytes, error, false};
    png_structp png = png_create_read_struct_2(PNG_LIBPNG_VER_STRING, &reader, on_error, on_warning, &reader,
                                               allocate, NULL);
    png_infop info = png_create_info_struct(png);
    png_set_read_fn(png, &reader, read_bytes);
    bool ok = info ? read_guarded(png, info, image, width, out) : FAIL_NO_MEMORY(error);
    png_destroy_read_struct(&png, &info, NULL);
    return ok;
}

static bool decode(const Image *image, const Region *region, Pixels *pixels, Scratch *scratch, Error *error) {
    uint8_t *rows = image_canvas(image, region, pixels, scratch, error);
    return rows && scratch_charge(scratch, image->size[1] * LIBRARY_BYTES_PER_COLUMN, error) &&
           png_decode_values(image, image->use == IMAGE_AS_RGB ? RGB_BYTES : (int)image_value_bytes(image),
                             rows, error);
}

static bool recognises(Bytes bytes) {
    return bytes.size >= 8 && png_sig_cmp(bytes.data, 0, 8) == 0;
}

static bool read_size(Image *image, Error *error) {
    enum { WIDTH_AT = 16, HEIGHT_AT = 20, DEPTH_AT = 24, TYPE_AT = 25, HEADER_END = 26 };
    if (image->bytes.size < HEADER_END)
        return FAIL_SAMPLE(error, "cannot decode the PNG: the file is truncated");
    image->size[0] = png_get_uint_32(image->bytes.data + HEIGHT_AT);
    image->size[1] = png_get_uint_32(image->bytes.data + WIDTH_AT);
    int type = image->bytes.data[TYPE_AT];
    bool is_grey = type == PNG_COLOR_TYPE_PALETTE || !(type & PNG_COLOR_MASK_COLOR);
    image->values = (StoredValues){image->bytes.data[DEPTH_AT] == 16 ? DTYPE_UINT16 : DTYPE_UINT8,
                                   (is_grey ? 1 : 3) + !!(type & PNG_COLOR_MASK_ALPHA), is_grey};
    return true;
}

static Bytes find_exif(Bytes bytes) {
    for (size_t at = 8, size; at + 8 <= bytes.size; at += 12 + size) {
        size = png_get_uint_32(bytes.data + at);
        if (memcmp(bytes.data + at + 4, "eXIf", 4) == 0 && size <= bytes.size - at - 8)
            return (Bytes){bytes.data + at + 8, size};
    }
    return (Bytes){0};
}

const ImageCodec png_codec = {
    .name = "PNG",
    .recognises = recognises,
    .read_size = read_size,
    .decode = decode,
    .decode_values = decode,
    .find_exif = find_exif,
};
