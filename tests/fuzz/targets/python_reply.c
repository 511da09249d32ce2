// What a Python worker answers, and then the arrays that the answer describes.
#include "infeed/python/message.h"
#include "tests/fuzz/fuzz.h"

enum { SHARED_BYTES = 4096 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Bytes input = {data, size};
    int count = (int)(fuzz_take(&input, 1) % (MESSAGE_MAX_ARRAYS + 1));
    // As the socket cuts a message that is too long.
    size_t length = min64((int64_t)input.size, sizeof(PythonReply));
    PythonReply *reply = malloc(sizeof *reply);
    uint8_t *shared = calloc(SHARED_BYTES, 1);
    memset(reply, 'x', sizeof *reply);
    memcpy(reply, input.data, length);
    Scratch scratch = {&(Budget){.limit = FUZZ_MEMORY}};
    SampleContext context = {.scratch = &scratch};
    Sample results[MESSAGE_MAX_ARRAYS];
    Error error;
    if (message_read_reply(reply, length, count, (Bytes){shared, SHARED_BYTES}, results)) {
        if (reply->status != REPLY_DONE)
            error_format(&error, ERROR_INVALID, "%s", reply->text);
        for (int i = 0; reply->status == REPLY_DONE && i < count; i++)
            sample_realize(&results[i], &context, &error);
    }
    scratch_destroy(&scratch);
    free(shared);
    free(reply);
    return 0;
}
