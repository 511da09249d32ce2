// A tar file.
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_format("webdataset", (Bytes){data, size});
    return 0;
}
