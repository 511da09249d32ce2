#include "transforms/ops/op.h"

static bool infer(const void *params, SampleSpec *spec, Error *error) {
    (void)params, (void)error;
    *spec = (SampleSpec){.dtype = DTYPE_INT64};
    return true;
}

static bool apply(const void *params, Sample *sample, SampleContext *context, Error *error) {
    (void)params;
    int64_t value;
    Bytes text = sample_bytes(sample);
    if (!text_to_int(text, &value))
        return FAIL_SAMPLE(error, "parse_int got \"%.*s\", which is not a whole number",
                           (int)min64((int64_t)text.size, 40), text.data);
    return sample_from_int(sample, value, context->scratch, error);
}

const Op op_parse_int = {
    .name = "parse_int",
    .help = "Reads a decimal number from text, as in WebDataset's .cls, and gives an int64.",
    .args = (const Arg[]){{0}},
    .params_size = 0,
    .infer = infer,
    .apply = apply,
    .takes_bytes = true,
};
