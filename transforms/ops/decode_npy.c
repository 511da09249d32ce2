#include "base/clock.h"
#include "transforms/npy.h"
#include "transforms/npz.h"
#include "transforms/op.h"

typedef struct {
    const char *array, *layout;
} Params;

static const Arg args[] = {
    ARG(Params, array, ARG_TEXT, "its name in an .npz file that holds several", .optional = true,
        .bare = true),
    ARG(Params, layout, ARG_TEXT, "of the stored axes, by default HW, DHW or DHWC; a C is moved to the end",
        .optional = true),
    {0},
};

// A field's checks and crops may decode another field's array again, so the last few are remembered.
static bool unzip(Bytes *bytes, const Params *params, SampleContext *context, Error *error) {
    for (int i = 0; i < MEMO_COUNT; i++) {
        if (context->memos[i].input == bytes->data && context->memos[i].params == params) {
            *bytes = context->memos[i].output;
            return true;
        }
    }
    Memo memo = {bytes->data, .params = params};
    int64_t start = clock_thread_cpu();
    bool ok = npz_extract(*bytes, params->array, &memo.output, context->scratch, error);
    context->decode_ns += clock_thread_cpu() - start;
    if (ok)
        context->memos[context->memo_count++ % MEMO_COUNT] = memo;
    *bytes = memo.output;
    return ok;
}

static bool apply(const void *untyped, Sample *sample, SampleContext *context, Error *error) {
    const Params *params = untyped;
    Bytes bytes = sample_bytes(sample);
    if (bytes_start_with(bytes, NPZ_MAGIC) && !unzip(&bytes, params, context, error))
        return false;
    return npy_decode(bytes, params->layout, sample, error);
}

const Op op_decode_npy = {"decode_npy",   "Reads a .npy or .npz file, like numpy.load.",
                          args,           sizeof(Params),
                          .apply = apply, .takes_bytes = true};
