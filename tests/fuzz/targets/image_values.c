// A byte that picks colours, bands or a mask, four that pick a crop, and then a TIFF, PNM or PNG. If it
// decodes whole, the crop must give the same values.
#include "tests/fuzz/fuzz.h"
#include "transforms/codecs/values.h"

enum { MAX_VALUES = 1 << 17 };

static bool decode(const Image *image, const Region *region, DType dtype, Pixels *pixels, Scratch *scratch,
                   Error *error) {
    return image_decode(image, region, 3, pixels, scratch, error) &&
           values_convert(image, region, dtype, pixels, scratch, error);
}

static void try_image(const Image *image, Bytes choices, Scratch *scratch) {
    DType dtype = (DType[]){DTYPE_UINT8, DTYPE_FLOAT32, DTYPE_UINT16}[image->use];
    int64_t width = (int64_t[]){3, image->values.channels, 1}[image->use] * dtype_size(dtype);
    Error error;
    Region crop;
    Pixels whole, part;
    for (int axis = 0; axis < 2; axis++) {
        int64_t size = image->size[axis];
        crop.first[axis] = (int64_t)fuzz_take(&choices, 1) * size / 256;
        crop.count[axis] = (int64_t)fuzz_take(&choices, 1) * (size - crop.first[axis]) / 256 + 1;
    }
    bool is_sound =
        decode(image, &(Region){.count = {image->size[0], image->size[1]}}, dtype, &whole, scratch, &error);
    if (!decode(image, &crop, dtype, &part, scratch, &error)) {
        assert(!is_sound || error.kind == ERROR_MEMORY);
        return;
    }
    for (int64_t y = 0; is_sound && y < crop.count[0]; y++)
        assert(memcmp(part.data + y * part.stride,
                      whole.data + (crop.first[0] + y) * whole.stride + crop.first[1] * width,
                      crop.count[1] * width) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Scratch scratch = {&(Budget){.limit = 4 * FUZZ_MEMORY}};
    Bytes file = {data, size};
    ImageUse use = fuzz_take(&file, 1) % 3;
    Bytes choices = file;
    Image image;
    Error error;
    fuzz_take(&file, 4);
    if (image_open(&image, fuzz_copy(file, &scratch), &error) && image.codec->decode_values &&
        image.size[0] * image.size[1] * image.values.channels <= MAX_VALUES &&
        (use == IMAGE_AS_RGB || values_check(&image, use, &error))) {
        image.use = use;
        try_image(&image, choices, &scratch);
    }
    scratch_destroy(&scratch);
    return 0;
}
