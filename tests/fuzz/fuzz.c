#include "tests/fuzz/fuzz.h"

#include <ftw.h>

#include "base/log.h"
#include "config/yaml.h"

enum { SAMPLES_AT_EACH_END = 4, MAX_FEATURES = 16 };

static Text folder, data_path;

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type;
    return place->level > 0 ? remove(path) : 0;
}

static void empty_folder(void) {
    nftw(folder.chars, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void remove_folder(void) {
    empty_folder();
    remove(folder.chars);
}

__attribute__((constructor)) static void set_up(void) {
    text_append(&folder, "/dev/shm/infeedd-fuzz-XXXXXX");
    if (!mkdtemp(folder.chars))
        abort();
    text_append(&data_path, "%s/data", folder.chars);
    atexit(remove_folder);
    log_configure(LEVEL_ERROR, LOG_AS_TEXT);
    kernels_select(CPU_AUTO);
}

uint64_t fuzz_take(Bytes *input, size_t width) {
    uint64_t number = 0;
    width = min64((int64_t)width, (int64_t)input->size);
    memcpy(&number, input->data, width);
    *input = (Bytes){input->data + width, input->size - width};
    return number;
}

Bytes fuzz_copy(Bytes bytes, Scratch *scratch) {
    uint8_t *copy = scratch_alloc(scratch, (int64_t)bytes.size, &(Error){0});
    assert(copy);
    return (Bytes){memcpy(copy, bytes.data, bytes.size), bytes.size};
}

void fuzz_write(const char *path, Bytes content) {
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(content.data, 1, content.size, file) != content.size || fclose(file) != 0)
        abort();
}

const char *fuzz_write_data(Bytes content) {
    empty_folder();
    fuzz_write(data_path.chars, content);
    return data_path.chars;
}

Source *fuzz_source(const char *format, Arena *arena) {
    Problems problems = {.arena = arena};
    // An image whose file_name is "data" is then the data file itself.
    const char *images = strcmp(format, "coco") == 0 ? arena_printf(arena, "images: %s", folder.chars) : "";
    const char *text = arena_printf(arena, "{format: %s, path: %s, %s}", format, data_path.chars, images);
    Value *source =
        yaml_read((Bytes){(const uint8_t *)text, strlen(text)}, (ConfigLocation){"source"}, &problems);
    return source_parse(source, &(Environment){FUZZ_MEMORY, {folder.chars, FUZZ_MEMORY}}, &problems);
}

static void read_sample(const Source *source, uint64_t id) {
    Scratch scratch = {&(Budget){.limit = FUZZ_MEMORY}};
    Record record;
    Error error;
    Text name;
    bool ok = source_read(source, id, &record, &scratch, &error);
    if (!ok)
        record_blame(&record, &error);
    for (int i = 0; ok && i < MAX_FEATURES && source_feature_name(source, &record, i, &name); i++) {
        Sample sample;
        if (source_feature(source, &record, name.chars, &sample, &scratch, &error))
            sample_realize(&sample, &(SampleContext){.scratch = &scratch}, &error);
    }
    scratch_destroy(&scratch);
}

void fuzz_read(Source *source) {
    Error error;
    if (source_open(source, (Paths){0}, &error)) {
        assert(file_source_dataset(source)->format->accepts_index(file_source_dataset(source)->indexes));
        for (uint64_t id = 0; id < source->sample_count && id < SAMPLES_AT_EACH_END; id++) {
            read_sample(source, id);
            read_sample(source, source->sample_count - 1 - id);
        }
    }
    source_close(source);
}

void fuzz_format(const char *format, Bytes content) {
    Arena arena = {0};
    fuzz_write_data(content);
    fuzz_read(fuzz_source(format, &arena));
    arena_destroy(&arena);
}

void fuzz_decoder(const Op *op, const void *params, Bytes content) {
    Scratch scratch = {&(Budget){.limit = FUZZ_MEMORY}};
    SampleContext context = {.scratch = &scratch};
    Sample sample = sample_from_bytes(fuzz_copy(content, &scratch));
    Error error;
    if (op->apply(params, &sample, &context, &error))
        sample_realize(&sample, &context, &error);
    scratch_destroy(&scratch);
}
