#include "transforms/ops/op.h"

typedef struct {
    int dtype;
    int64_t channels;
} Params;

static const char *const type_names[] = {"uint8", "uint16", "int16", "int32", "float32", NULL};
static const DType types[] = {DTYPE_UINT8, DTYPE_UINT16, DTYPE_INT16, DTYPE_INT32, DTYPE_FLOAT32};

static const Arg args[] = {
    ARG(Params, dtype, ARG_CHOICE, "the files' type, or a wider one; float32 takes any", .bare = true,
        .moves_nothing = true, .choices = type_names),
    ARG(Params, channels, ARG_INT, "how many bands each file has, alpha included", .fallback = "1",
        .moves_nothing = true, .min = 1, .max = IMAGE_MAX_CHANNELS),
    {0},
};

static bool infer(const void *untyped, SampleSpec *spec, Error *error) {
    (void)error;
    const Params *params = untyped;
    *spec = (SampleSpec){.dtype = types[params->dtype],
                         .shape = shape_of_sample(3, (int64_t[]){SIZE_VARIES, SIZE_VARIES, params->channels}),
                         .traits = TRAIT_HAS_BANDS};
    return true;
}

static bool takes(DType wanted, DType stored) {
    return dtype_is_float(wanted) || (!dtype_is_float(stored) && dtype_min(wanted) <= dtype_min(stored) &&
                                      dtype_max(wanted) >= dtype_max(stored));
}

static bool refuse(StoredValues values, Error *error) {
    const DType *narrowest = types;
    while (!takes(*narrowest, values.dtype))
        narrowest++;
    return FAIL_SAMPLE(error,
                       "this image has %s of %s, which takes `decode_bands: {dtype: %s, channels: %d}`",
                       text_count(values.channels, "channel").chars, dtype_name(values.dtype),
                       dtype_name(*narrowest), values.channels);
}

static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    (void)context;
    const Params *params = untyped;
    const int64_t stated[2] = {sample->stated_size[0], sample->stated_size[1]};
    if (!sample_decode_values(sample, IMAGE_AS_BANDS, error))
        return false;
    StoredValues values = sample->image.values;
    if (values.channels != params->channels || !takes(types[params->dtype], values.dtype))
        return refuse(values, error);
    sample->dtype = types[params->dtype];
    return op_check_stated_size(stated, sample, "", error);
}

const Op op_decode_bands = {
    .name = "decode_bands",
    .help = "Decodes the values that a TIFF, PNG, PGM or PPM stores, of any depth and in any number of "
            "bands, as HWC.",
    .args = args,
    .params_size = sizeof(Params),
    .infer = infer,
    .apply = apply,
    .takes_bytes = true,
    .decodes_late = true,
    .opens_image = true,
    .image_use = IMAGE_AS_BANDS,
};
