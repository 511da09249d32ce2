// A Parquet file, with all its columns.
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_format("parquet", (Bytes){data, size});
    return 0;
}
