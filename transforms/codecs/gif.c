#include <string.h>

#include "base/text.h"
#include "transforms/codecs/stb.h"

enum { SIZE_AT = 6, FLAGS_AT = 10, BACKGROUND_AT = 11, HEADER_SIZE = 13, DESCRIPTOR_SIZE = 10 };
enum { EXTENSION = 0x21, DESCRIPTOR = 0x2C, GRAPHIC_CONTROL = 0xF9 };

typedef struct {
    size_t start, end; // of its descriptor, palette and data
    Region region;
    Bytes palette;
    size_t surrounding_colour; // for the part of the canvas that it does not cover
} Frame;

static bool refuse(const char *reason, Error *error) {
    return FAIL_SAMPLE(error, "cannot decode the GIF: %s", reason);
}

static size_t palette_size(uint8_t flags) {
    return flags & 0x80 ? 6 << (flags & 7) : 0;
}

// The result is past the file's end if the blocks are cut off.
static size_t skip_blocks(Bytes file, size_t at) {
    while (at < file.size && file.data[at])
        at += 1 + file.data[at];
    return at + 1;
}

static bool find_first_frame(Bytes file, Frame *frame, Error *error) {
    if (file.size < HEADER_SIZE)
        return refuse("the file is truncated", error);
    *frame = (Frame){.palette = {file.data + HEADER_SIZE, palette_size(file.data[FLAGS_AT])}};
    size_t at = HEADER_SIZE + frame->palette.size;
    for (; at + DESCRIPTOR_SIZE <= file.size && file.data[at] == EXTENSION; at = skip_blocks(file, at + 2))
        if (file.data[at + 1] == GRAPHIC_CONTROL && file.data[at + 3] & 1)
            frame->surrounding_colour = file.data[at + 6];
    if (at + DESCRIPTOR_SIZE > file.size)
        return refuse("the file is truncated", error);
    const uint8_t *descriptor = file.data + at;
    frame->region = (Region){{load_le16(descriptor + 3), load_le16(descriptor + 1)},
                             {load_le16(descriptor + 7), load_le16(descriptor + 5)}};
    if (descriptor[0] != DESCRIPTOR || frame->region.count[0] == 0 || frame->region.count[1] == 0)
        return refuse("it has no first frame", error);
    size_t own_palette = palette_size(descriptor[9]);
    if (own_palette)
        frame->palette = (Bytes){descriptor + DESCRIPTOR_SIZE, own_palette};
    frame->start = at;
    frame->end = skip_blocks(file, at + DESCRIPTOR_SIZE + own_palette + 1);
    return frame->end <= file.size || refuse("the file is truncated", error);
}

static bool recognises(Bytes bytes) {
    return bytes_start_with(bytes, "GIF87a") || bytes_start_with(bytes, "GIF89a");
}

// As in Pillow, the canvas grows to hold the frame.
static bool read_size(Image *image, Error *error) {
    Frame frame;
    if (!find_first_frame(image->bytes, &frame, error))
        return false;
    for (int axis = 0; axis < 2; axis++)
        image->size[axis] = max64(load_le16(image->bytes.data + SIZE_AT + 2 * (1 - axis)),
                                  frame.region.first[axis] + frame.region.count[axis]);
    return true;
}

// Makes a file of the frame alone. With no extensions, transparent pixels keep their colour, as in Pillow.
static bool isolate(Bytes *file, const Frame *frame, Scratch *scratch, Error *error) {
    size_t head = HEADER_SIZE + palette_size(file->data[FLAGS_AT]), size = head + frame->end - frame->start;
    uint8_t *copy = scratch_alloc(scratch, (int64_t)size, error);
    if (!copy)
        return false;
    memcpy(copy, file->data, head);
    uint8_t *descriptor = memcpy(copy + head, file->data + frame->start, size - head);
    memset(descriptor + 1, 0, 4);
    memcpy(copy + SIZE_AT, descriptor + 5, 4);
    copy[BACKGROUND_AT] = 0;
    *file = (Bytes){copy, size};
    return true;
}

static bool decode(const Image *image, const Region *region, Pixels *pixels, Scratch *scratch, Error *error) {
    Frame frame;
    Bytes file = image->bytes;
    if (!find_first_frame(file, &frame, error) || !isolate(&file, &frame, scratch, error))
        return false;
    uint8_t *canvas = image_canvas(image, region, pixels, scratch, error), colour[3] = {0};
    if (!canvas)
        return false;
    if (3 * frame.surrounding_colour < frame.palette.size)
        memcpy(colour, frame.palette.data + 3 * frame.surrounding_colour, 3);
    for (int64_t i = 0; i < image->size[0] * image->size[1]; i++)
        memcpy(canvas + 3 * i, colour, 3);
    Pixels corner = {canvas + frame.region.first[0] * pixels->stride + frame.region.first[1] * 3,
                     pixels->stride};
    return image_stb_decode("GIF", file, frame.region.count, corner, scratch, error);
}

const ImageCodec gif_codec = {
    .name = "GIF",
    .recognises = recognises,
    .read_size = read_size,
    .decode = decode,
    .find_exif = NULL,
};
