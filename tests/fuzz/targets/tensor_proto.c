// A serialized tensor.
#include "tests/fuzz/fuzz.h"

extern const Op op_decode_tensor;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *layout = NULL;
    fuzz_decoder(&op_decode_tensor, &layout, (Bytes){data, size});
    return 0;
}
