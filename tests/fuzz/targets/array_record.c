// An ArrayRecord file. It is mostly padding, so the input holds each block's start, and then BLOCK_END.
#include "infeed/formats/riegeli.h"
#include "tests/fuzz/fuzz.h"

#define BLOCK_END "<END>"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static uint8_t file[4 * RIEGELI_BLOCK];
    size_t filled = 0;
    for (const uint8_t *rest = data, *end;
         filled < sizeof file && (end = memmem(rest, data + size - rest, BLOCK_END, strlen(BLOCK_END)));
         rest = end + strlen(BLOCK_END), filled += RIEGELI_BLOCK)
        memcpy(memset(file + filled, 0, RIEGELI_BLOCK), rest, min64(end - rest, RIEGELI_BLOCK));
    fuzz_format("array_record", filled ? (Bytes){file, filled} : (Bytes){data, size});
    return 0;
}
