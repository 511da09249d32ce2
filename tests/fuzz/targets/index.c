// A byte that picks a format, and then an index file that lies beside some data.
#include "infeed/dataset/index_file.h"
#include "infeed/store/listing.h"
#include "tests/fuzz/fuzz.h"

enum { STAMP_AT = 16 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const names[] = {"tfrecord", "array_record", "npy", "webdataset", "coco"};
    static const uint8_t content[4096];
    Bytes input = {data, size};
    const char *format = names[fuzz_take(&input, 1) % COUNT_OF(names)];
    Arena arena = {0};
    Dataset *twin = file_source_dataset(fuzz_source(format, &arena));
    files_add(fuzz_write_data((Bytes){content, sizeof content}), &arena, &twin->files, &(Error){0});
    IndexFile kept = index_file_find(twin);
    dataset_close(twin);

    char *index = arena_strndup(&arena, (const char *)input.data, input.size);
    if (input.size >= STAMP_AT + sizeof kept.stamp)
        memcpy(index + STAMP_AT, &kept.stamp, sizeof kept.stamp);
    fuzz_write(kept.beside, (Bytes){(const uint8_t *)index, input.size});
    fuzz_read(fuzz_source(format, &arena));
    arena_destroy(&arena);
    return 0;
}
