// A .npy file as a source, and a .npy or .npz file as a sample.
#include "tests/fuzz/fuzz.h"

extern const Op op_decode_npy;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_format("npy", (Bytes){data, size});
    const char *defaults[2] = {0};
    fuzz_decoder(&op_decode_npy, defaults, (Bytes){data, size});
    return 0;
}
