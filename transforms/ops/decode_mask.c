#include "transforms/op.h"

#include "base/clock.h"

typedef struct {
    int dtype;
} Params;

static const char *const widths[] = {"uint8", "uint16", NULL};

static const Arg args[] = {
    ARG(Params, dtype, ARG_CHOICE, "uint16 for 16-bit files", .fallback = "uint8", .bare = true,
        .choices = widths),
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

static bool apply(const void *params, Sample *sample, SampleContext *context, Error *error) {
    Image image;
    if (!image_open(&image, sample_bytes(sample), error))
        return false;
    if (image.codec != &png_codec)
        return FAIL_SAMPLE(error, "a mask must be a PNG, and this is a %s", image.codec->name);
    Shape shape = shape_of_sample(3, (int64_t[]){image.size[0], image.size[1], 1});
    int width = dtype_size(dtype_of(params));
    uint8_t *values = scratch_alloc(context->scratch, shape_elements(&shape, 0) * width, error);
    *sample = sample_dense(dtype_of(params), &shape, values);
    int64_t start = clock_thread_cpu();
    bool ok = values && png_decode_values(&image, width, values, error);
    context->decode_ns += clock_thread_cpu() - start;
    return ok;
}

const Op op_decode_mask = {"decode_mask",
                           "A PNG's palette indices or grey values, untouched, as H, W, 1.",
                           args,
                           sizeof(Params),
                           infer,
                           apply,
                           .takes_bytes = true};
