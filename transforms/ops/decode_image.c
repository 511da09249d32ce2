#include "transforms/op.h"

typedef struct {
    int64_t channels;
    bool exif, downscale;
} Params;

static const Arg args[] = {
    ARG(Params, channels, ARG_INT, "3 for RGB, 1 for grey", .fallback = "3", .bare = true),
    ARG(Params, exif, ARG_BOOL, "whether to turn the image as its EXIF orientation says",
        .fallback = "false"),
    ARG(Params, downscale, ARG_BOOL,
        "decodes a JPEG at 1/2, 1/4 or 1/8 where the next resize shrinks it that much; changes pixels",
        .fallback = "false"),
    {0},
};

static bool infer(const void *untyped, SampleSpec *spec, Error *error) {
    const Params *params = untyped;
    if (params->channels != 1 && params->channels != 3)
        return REFUSE(error, "channels must be 1 or 3");
    *spec =
        (SampleSpec){.dtype = DTYPE_UINT8,
                     .shape = shape_of_sample(3, (int64_t[]){SIZE_VARIES, SIZE_VARIES, params->channels})};
    return true;
}

static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    if (!sample_decode(sample, (int)params->channels, params->exif, error))
        return false;
    sample->image.may_shrink = params->downscale;
    return !context->decodes_whole_images || sample_realize(sample, context, error);
}

static bool downscales(const void *params) {
    return ((const Params *)params)->downscale;
}

const Op op_decode_image = {"decode_image",
                            "Decodes an image to uint8 HWC.",
                            args,
                            sizeof(Params),
                            infer,
                            apply,
                            .takes_bytes = true,
                            .opens_image = true,
                            .downscales = downscales};
