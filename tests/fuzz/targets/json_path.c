// A line with a path, and then JSON. `inspect` also lists the members of that JSON.
#include "infeed/inspect/json_members.h"
#include "tests/fuzz/fuzz.h"

extern const Op op_parse_json;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const uint8_t *end = memchr(data, '\n', size);
    if (!end)
        return 0;
    struct {
        char *path;
        int type;
    } params = {strndup((const char *)data, end - data)};
    fuzz_decoder(&op_parse_json, &params, (Bytes){end, data + size - end});
    free(params.path);

    Scratch scratch = {.budget = &(Budget){.limit = FUZZ_MEMORY}};
    json_members_find((Bytes){end + 1, data + size - end - 1}, &scratch);
    scratch_destroy(&scratch);
    return 0;
}
