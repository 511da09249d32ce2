#include "transforms/ops/op.h"

#include "base/clock.h"

typedef struct {
    int dtype;
} Params;

static const char *const widths[] = {"uint8", "uint16", NULL};

static const Arg args[] = {
    ARG(Params, dtype, ARG_CHOICE, "the type of the result; 16-bit files need uint16", .fallback = "uint8",
        .bare = true, .choices = widths),
    {0},
};

static DType dtype_of(const Params *params) {
    return params->dtype ? DTYPE_UINT16 : DTYPE_UINT8;
}

static bool infer(const void *params, SampleSpec *spec, Error *error) {
    (void)error;
    *spec = (SampleSpec){dtype_of(params), shape_of_sample(3, (int64_t[]){SIZE_VARIES, SIZE_VARIES, 1}),
                         .is_mask = true};
    return true;
}

// A crop then decodes only its part of a large file.
static bool decode_later(const Params *params, const Image *image, Sample *sample, Error *error) {
    sample->image = *image;
    if (!sample_decode_values(sample, IMAGE_AS_MASK, error))
        return false;
    if (sample->dtype == DTYPE_UINT16 && dtype_of(params) == DTYPE_UINT8)
        return FAIL_SAMPLE(error, "this mask has 16 bits; use `decode_mask: uint16`");
    sample->dtype = dtype_of(params);
    return true;
}

static bool apply(const void *params, Sample *sample, SampleContext *context, Error *error) {
    Image image;
    if (!image_open(&image, sample_bytes(sample), error))
        return false;
    if (image.codec != &png_codec)
        return decode_later(params, &image, sample, error);
    Shape shape = shape_of_sample(3, (int64_t[]){image.size[0], image.size[1], 1});
    int width = dtype_size(dtype_of(params));
    uint8_t *values = scratch_alloc(context->scratch, shape_elements(&shape, 0) * width, error);
    *sample = sample_dense(dtype_of(params), &shape, values);
    int64_t start = clock_thread_cpu();
    bool ok = values && png_decode_values(&image, width, values, error);
    context->decoding.ns += clock_thread_cpu() - start;
    return ok;
}

const Op op_decode_mask = {
    .name = "decode_mask",
    .help = "Decodes the palette indices or grey values of a PNG, TIFF, PGM or PBM, as [H, W, 1].",
    .args = args,
    .params_size = sizeof(Params),
    .infer = infer,
    .apply = apply,
    .takes_bytes = true,
    .decodes_late = true,
};
