// An object's stored mask. Any window of it must equal that part of the whole.
#include "transforms/geometry/instance_mask.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Bytes input = {data, size};
    Region whole = {0}, window;
    for (int axis = 0; axis < 2; axis++)
        whole.count[axis] = 1 + (int64_t)fuzz_take(&input, 1);
    for (int axis = 0; axis < 2; axis++)
        window.first[axis] = (int64_t)fuzz_take(&input, 1) % whole.count[axis];
    for (int axis = 0; axis < 2; axis++)
        window.count[axis] = 1 + (int64_t)fuzz_take(&input, 1) % (whole.count[axis] - window.first[axis]);
    Scratch scratch = {&(Budget){.limit = FUZZ_MEMORY}};
    Error error;
    Bytes stored = fuzz_copy(input, &scratch);
    uint8_t *all = malloc(whole.count[0] * whole.count[1]), *part = malloc(window.count[0] * window.count[1]);
    if (instance_mask_draw(stored, whole.count, &whole, all, &scratch, &error) &&
        instance_mask_draw(stored, whole.count, &window, part, &scratch, &error))
        for (int64_t y = 0; y < window.count[0]; y++)
            assert(memcmp(part + y * window.count[1],
                          all + (window.first[0] + y) * whole.count[1] + window.first[1],
                          window.count[1]) == 0);
    free(all);
    free(part);
    scratch_destroy(&scratch);
    return 0;
}
