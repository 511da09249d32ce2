// A YAML file. If it loads, its first pipeline makes a batch.
#include "config/config.h"

#include "tests/fuzz/fuzz.h"

enum { MAX_ROWS = 64 };

// The linker puts these in the place of the real ones, so that no input reaches a file or a host.
bool __real_dataset_open(Dataset *dataset, Error *error);
bool __wrap_dataset_open(Dataset *dataset, Error *error);
bool __real_read_file(const char *path, int64_t limit, Arena *arena, Bytes *content, Error *error);
bool __wrap_read_file(const char *path, int64_t limit, Arena *arena, Bytes *content, Error *error);

static const char *own_file;

bool __wrap_dataset_open(Dataset *dataset, Error *error) {
    return strcmp(dataset->format->name, "synthetic") == 0 ? __real_dataset_open(dataset, error)
                                                           : FAIL(error, ERROR_IO, "there is no data");
}

bool __wrap_read_file(const char *path, int64_t limit, Arena *arena, Bytes *content, Error *error) {
    return path == own_file ? __real_read_file(path, limit, arena, content, error)
                            : REFUSE(error, "there is no such file");
}

static void make_batch(Pool *pool, const Pipeline *pipeline) {
    Error error;
    const Batch *batch;
    Stream *stream = stream_open(pool, pipeline, &(StreamOptions){plan_default_request(pipeline), 1}, &error);
    if (!stream)
        return;
    if (stream_ask(stream, 0, &error))
        stream_next(stream, true, &batch, &error);
    stream_close(stream);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    own_file = fuzz_write_data((Bytes){data, size});
    Override limit = {"limit", "memory_limit", "4MiB"};
    Config *config = config_load(&(ConfigSource){own_file, .overrides = &limit, .override_count = 1});
    Pool *pool = NULL;
    if (config->problems.count == 0 && config->pipeline_count > 0 &&
        config->pipelines->batch_size <= MAX_ROWS) {
        pool = pool_create(&(PoolOptions){1, IO_PREAD, config->memory_limit}, &(Error){0});
        make_batch(pool, config->pipelines);
    }
    config_release(config);
    pool_destroy(pool);
    return 0;
}
