// A .npy file as a source, and a .npy or .npz file as a sample.
#include "tests/fuzz/fuzz.h"
#include "transforms/op.h"

extern const Op op_decode_npy;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_format("npy", (Bytes){data, size});
    Scratch scratch = {&(Budget){.limit = FUZZ_MEMORY}, .is_optional = true};
    SampleContext context = {.scratch = &scratch};
    Sample sample = sample_from_bytes(fuzz_copy((Bytes){data, size}, &scratch));
    Error error;
    void *defaults = calloc(1, op_decode_npy.params_size);
    if (op_decode_npy.apply(defaults, &sample, &context, &error))
        sample_realize(&sample, &context, &error);
    free(defaults);
    scratch_destroy(&scratch);
    return 0;
}
