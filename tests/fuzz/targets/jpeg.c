// Nine bytes that pick a crop, a scale and the kernels, and then a JPEG. The project's decoder and libjpeg
// must give the same pixels or the same error.
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/jpeg_compare.h"

enum { MAX_PIXELS = 1 << 17 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Scratch scratch = {&(Budget){.limit = 4 * FUZZ_MEMORY}};
    Bytes file = {data, size};
    uint64_t choices = fuzz_take(&file, 8), rest = fuzz_take(&file, 1);
    Image image;
    if (image_codec_of(file) == &jpeg_codec && image_open(&image, fuzz_copy(file, &scratch), &(Error){0}) &&
        image.size[0] * image.size[1] <= MAX_PIXELS &&
        jpeg_compare(image, choices, rest, &scratch) == JPEG_DIFFERS)
        abort();
    scratch_destroy(&scratch);
    return 0;
}
