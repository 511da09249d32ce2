// A TFRecord file, plain or compressed, and the tf.Examples in it.
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_format("tfrecord", (Bytes){data, size});
    return 0;
}
