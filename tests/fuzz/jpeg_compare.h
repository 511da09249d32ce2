// Holds the project's JPEG decoder to libjpeg. The fuzzer and the unit tests share it.
#pragma once

#include <stdlib.h>

#include "transforms/codecs/image.h"
#include "transforms/kernels/kernels.h"

typedef enum { JPEG_DIFFERS, JPEG_IS_BAD, JPEG_FELL_BACK, JPEG_WAS_OURS } JpegOutcome;

static inline JpegOutcome jpeg_compare_once(const Image *image, const Region *crop, Scratch *scratch) {
    Pixels ours, theirs;
    Error our_error, their_error;
    image_choose_jpeg_decoder(JPEG_DECODER_LIBJPEG);
    bool is_good = image_decode(image, crop, 3, &theirs, scratch, &their_error);
    image_choose_jpeg_decoder(JPEG_DECODER_OWN);
    if (image_decode(image, crop, 3, &ours, scratch, &our_error) != is_good)
        return JPEG_DIFFERS;
    if (!is_good)
        return strcmp(our_error.message, their_error.message) == 0 ? JPEG_IS_BAD : JPEG_DIFFERS;
    for (int64_t y = 0; y < crop->count[0]; y++)
        if (memcmp(ours.data + y * ours.stride, theirs.data + y * theirs.stride, crop->count[1] * 3) != 0)
            return JPEG_DIFFERS;
    return ours.jpeg_decoder == JPEG_DECODER_OWN ? JPEG_WAS_OURS : JPEG_FELL_BACK;
}

// Each two bytes of `choices` give the start or the length of a crop. The rest picks the scale and the
// kernels. Returns the worse outcome, without marks and with them.
static inline JpegOutcome jpeg_compare(Image image, uint64_t choices, unsigned rest, Scratch *scratch) {
    if (rest / 8 % 4 != 0 || !kernels_select(CPU_SCALAR))
        kernels_select(CPU_AUTO);
    SeekMark *marks = calloc(image.mark_count + 1, sizeof *marks);
    bool is_marked = image.mark_count > 0 && image_jpeg_mark(&image, marks, scratch);
    image.halvings = rest % 8 < 4 ? 0 : (int)(rest % 4);
    Region crop;
    for (int axis = 0; axis < 2; axis++, choices >>= 32) {
        int64_t size = image.size[axis] = ceil_div(image.size[axis], 1 << image.halvings);
        crop.first[axis] = (uint16_t)choices * size >> 16;
        crop.count[axis] = ((uint16_t)(choices >> 16) * (size - crop.first[axis]) >> 16) + 1;
    }
    JpegOutcome plain = jpeg_compare_once(&image, &crop, scratch);
    image.marks = marks;
    JpegOutcome marked = is_marked ? jpeg_compare_once(&image, &crop, scratch) : plain;
    free(marks);
    return plain < marked ? plain : marked;
}
