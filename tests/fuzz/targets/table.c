// A byte that picks the source's keys, and a table. Its texts also go through class_index and multi_hot.
#include "config/yaml.h"
#include "infeed/pipeline/pipeline.h"
#include "infeed/pipeline/row.h"
#include "tests/fuzz/fuzz.h"

static const char *const keys[] = {"files: {}", "files: {f: 'x{a}'}", "files: {}, columns: [a, b]",
                                   "files: {}, quotes: false", "files: {}, where: {a: [x, 8, true]}"};
static const char *const steps[] = {"[]", "[class_index]",
                                    "[{class_index: {separator: ' '}}, {multi_hot: 9}]", "[{multi_hot: 9}]"};

enum { MAX_ROWS = 8, MAX_FEATURES = 16 };

static void read_row(const Pipeline *pipeline, uint64_t id, bool is_loaded) {
    Scratch scratch = {&(Budget){.limit = FUZZ_MEMORY}};
    Record record;
    Error error;
    Text name;
    bool ok = source_read(pipeline->source, id, &record, &scratch, &error);
    for (int i = 0; ok && i < MAX_FEATURES && source_feature_name(pipeline->source, &record, i, &name); i++) {
        Sample sample;
        if (source_feature(pipeline->source, &record, name.chars, &sample, &scratch, &error))
            sample_realize(&sample, &(SampleContext){.scratch = &scratch}, &error);
    }
    if (is_loaded)
        row_check(&(Row){&pipeline->fields, &(Inspections){0}, pipeline->source, NULL, {.id = id}, &scratch},
                  &error);
    scratch_destroy(&scratch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Bytes input = {data, size};
    uint64_t choice = fuzz_take(&input, 1);
    Arena arena = {0};
    Problems problems = {.arena = &arena};
    const char *text = arena_printf(
        &arena, "p: {source: {format: table, path: %s, %s}, batch_size: 1, fields: {b: {transforms: %s}}}",
        fuzz_write_data(input), keys[choice % COUNT_OF(keys)],
        steps[choice / COUNT_OF(keys) % COUNT_OF(steps)]);
    const Value *given =
        yaml_read((Bytes){(const uint8_t *)text, strlen(text)}, (ConfigLocation){"table"}, &problems);
    Pipeline pipeline;
    bool is_loaded = pipeline_load(&pipeline, given->items, &(Environment){FUZZ_MEMORY}, &problems);
    for (uint64_t id = 0; id < pipeline.source->sample_count && id < MAX_ROWS; id++)
        read_row(&pipeline, id, is_loaded);
    pipeline_close(&pipeline);
    arena_destroy(&arena);
    return 0;
}
