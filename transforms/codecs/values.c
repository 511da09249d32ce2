#include "transforms/codecs/values.h"

#include "transforms/kernels/cast.h"

bool values_check(const Image *image, ImageUse use, Error *error) {
    const char *name = image->codec->name;
    if (!image->codec->decode_values)
        return use == IMAGE_AS_MASK
                   ? FAIL_SAMPLE(error, "a mask must be a PNG, TIFF, PGM or PBM, and this is a %s", name)
                   : FAIL_SAMPLE(
                         error,
                         "decode_bands takes a TIFF, PNG, PGM or PPM, and this is a %s; use decode_image",
                         name);
    if (use == IMAGE_AS_MASK && !image->values.is_grey)
        return FAIL_SAMPLE(error, "a mask must have a palette or be grey, and this %s has %s", name,
                           text_count(image->values.channels, "channel").chars);
    if (image->values.has_more_pages)
        return FAIL_SAMPLE(
            error,
            "this %s is a stack of pages, and all but the first would be lost; %s, or decode it in a "
            "`python` step",
            name, use == IMAGE_AS_MASK ? "save a file for each" : "save them as the channels of one page");
    return true;
}

// Leaves a class for each pixel at the start of `row`.
static bool pick_classes(const StoredValues *values, DType dtype, double *row, int64_t width, Error *error) {
    for (int64_t x = 0; x < width; x++) {
        double value = row[x * values->channels];
        if (!dtype_holds(dtype, value))
            return FAIL_SAMPLE(error, "this mask holds %g, which does not fit %s%s", value, dtype_name(dtype),
                               dtype_holds(DTYPE_UINT16, value) ? "; use `decode_mask: uint16`" : "");
        row[x] = values->black ? values->black - value : value;
    }
    return true;
}

bool values_convert(const Image *image, const Region *region, DType dtype, Pixels *pixels, Scratch *scratch,
                    Error *error) {
    const StoredValues *values = &image->values;
    bool is_mask = image->use == IMAGE_AS_MASK;
    if (image->use == IMAGE_AS_RGB ||
        (dtype == values->dtype && !(is_mask && (values->channels > 1 || values->black))))
        return true;
    Pixels in = *pixels;
    int64_t width = region->count[1], count = width * values->channels;
    double *row = scratch_alloc(scratch, is_mask ? count * (int64_t)sizeof *row : 0, error);
    if (!row || !image_allocate(region, (int64_t)(is_mask ? 1 : values->channels) * dtype_size(dtype), pixels,
                                scratch, error))
        return false;
    for (int64_t y = 0; y < region->count[0]; y++) {
        uint8_t *out = pixels->data + y * pixels->stride;
        if (!is_mask) {
            cast_elements(out, dtype, in.data + y * in.stride, values->dtype, count);
            continue;
        }
        cast_elements(row, DTYPE_FLOAT64, in.data + y * in.stride, values->dtype, count);
        if (!pick_classes(values, dtype, row, width, error))
            return false;
        cast_elements(out, dtype, row, DTYPE_FLOAT64, width);
    }
    return true;
}
