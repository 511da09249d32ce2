#include "base/clock.h"
#include "transforms/codecs/npz.h"
#include "transforms/ops/op.h"
#include "transforms/sample/array.h"

typedef struct {
    const char *array, *layout;
} Params;

static const Arg args[] = {
    ARG(Params, array, ARG_TEXT, "the array's name, in an .npz file that holds several", .optional = true,
        .bare = true),
    ARG(Params, layout, ARG_TEXT,
        "a letter for each stored axis, by default HW, DHW or DHWC; a C is moved to the end",
        .optional = true),
    {0},
};

static bool unzip(Bytes *bytes, const Params *params, SampleContext *context, Error *error) {
    int64_t start = clock_thread_cpu();
    bool ok = npz_extract(*bytes, params->array, bytes, context->scratch, error);
    context->decoding.ns += clock_thread_cpu() - start;
    return ok;
}

static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    Bytes bytes = sample_bytes(sample);
    if (bytes_start_with(bytes, NPZ_MAGIC) && !unzip(&bytes, params, context, error))
        return false;
    return sample_from_npy(bytes, params->layout, sample, error);
}

const Op op_decode_npy = {
    .name = "decode_npy",
    .help = "Reads a .npy or .npz file, like numpy.load.",
    .args = args,
    .params_size = sizeof(Params),
    .apply = apply,
    .takes_bytes = true,
};
