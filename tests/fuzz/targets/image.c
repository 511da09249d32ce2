// Four bytes that pick a crop, and then an image. If it decodes whole, the crop must give the same pixels,
// also from the seek cache's marks.
#include "tests/fuzz/fuzz.h"

enum { MAX_PIXELS = 1 << 17 };

static void compare_crop(const Image *image, const Region *crop, Pixels whole, Scratch *scratch) {
    Pixels part;
    Error error;
    if (!image_decode(image, crop, 3, &part, scratch, &error))
        abort();
    for (int64_t y = 0; y < crop->count[0]; y++)
        assert(memcmp(part.data + y * part.stride,
                      whole.data + (crop->first[0] + y) * whole.stride + crop->first[1] * 3,
                      crop->count[1] * 3) == 0);
}

static void try_image(Image image, Bytes choices, Scratch *scratch) {
    Error error;
    Region crop;
    Pixels whole, part;
    image_turn_upright(&image);
    for (int axis = 0; axis < 2; axis++) {
        crop.first[axis] = (int64_t)fuzz_take(&choices, 1) * image.size[axis] / 256;
        crop.count[axis] = (int64_t)fuzz_take(&choices, 1) * (image.size[axis] - crop.first[axis]) / 256 + 1;
    }
    if (image_decode(&image, &(Region){.count = {image.size[0], image.size[1]}}, 3, &whole, scratch, &error))
        compare_crop(&image, &crop, whole, scratch);
    else
        whole.data = NULL;
    // A cache must not decide whether a damaged sample is bad.
    bool decodes = image_decode(&image, &crop, 3, &part, scratch, &error);
    SeekMark *marks = calloc(image.mark_count + 1, sizeof *marks);
    if (image.mark_count > 0 && image_jpeg_mark(&image, marks, scratch)) {
        image.marks = marks;
        if (whole.data)
            compare_crop(&image, &crop, whole, scratch);
        assert(image_decode(&image, &crop, 3, &part, scratch, &error) == decodes);
    }
    free(marks);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Scratch scratch = {&(Budget){.limit = 4 * FUZZ_MEMORY}};
    Bytes file = {data, size};
    Image image;
    fuzz_take(&file, 4);
    if (image_open(&image, fuzz_copy(file, &scratch), &(Error){0}) &&
        image.size[0] * image.size[1] <= MAX_PIXELS)
        try_image(image, (Bytes){data, size}, &scratch);
    scratch_destroy(&scratch);
    return 0;
}
