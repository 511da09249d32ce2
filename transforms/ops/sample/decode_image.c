#include "transforms/ops/op.h"

typedef struct {
    int64_t channels;
    bool exif, downscale;
} Params;

static const Arg args[] = {
    ARG(Params, channels, ARG_INT, "3 for RGB, 1 for grey", .fallback = "3", .bare = true,
        .moves_nothing = true),
    ARG(Params, exif, ARG_BOOL, "whether to turn the image as its EXIF orientation says",
        .fallback = "false"),
    ARG(Params, downscale, ARG_BOOL,
        "decodes a JPEG at 1/2, 1/4 or 1/8 where the next resize shrinks it that much; changes pixels",
        .fallback = "false", .moves_nothing = true),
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
    (void)context;
    const Params *params = untyped;
    const int64_t stated[2] = {sample->stated_size[0], sample->stated_size[1]};
    const char *advice = params->exif
                             ? "; if they ignore its EXIF orientation, remove `exif: true`"
                             : "; if they follow its EXIF orientation, give decode_image `exif: true`";
    if (!sample_decode(sample, (int)params->channels, params->exif, error) ||
        !op_check_stated_size(stated, sample, advice, error))
        return false;
    sample->image.may_shrink = params->downscale;
    return true;
}

static bool downscales(const void *params) {
    return ((const Params *)params)->downscale;
}

const Op op_decode_image = {
    .name = "decode_image",
    .help = "Decodes a JPEG, PNG, WebP, BMP, GIF, TIFF, PPM, PGM or PBM to uint8 HWC.",
    .args = args,
    .params_size = sizeof(Params),
    .infer = infer,
    .apply = apply,
    .takes_bytes = true,
    .opens_image = true,
    .downscales = downscales,
};
