// A COCO annotation file.
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_format("coco", (Bytes){data, size});
    return 0;
}
