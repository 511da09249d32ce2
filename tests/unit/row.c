// The evaluator, on a source that counts how often its one image is asked for.
#include "infeed/pipeline/row.h"

#include <png.h>

#include "infeed/pipeline/dependencies.h"
#include "infeed/pipeline/field_types.h"
#include "infeed/pipeline/mask_alignment.h"
#include "tests/unit/unit.h"

enum { SIDE = 12 };

static uint8_t file[1024];
static png_alloc_size_t file_size;
static int reads;

static void locate(const Source *source, uint64_t id, Record *record) {
    (void)source;
    *record = (Record){.id = id, .number = (int64_t)id};
}

static bool unpack(const Source *source, Record *record, Scratch *scratch, Error *error) {
    (void)source, (void)record, (void)scratch, (void)error;
    return true;
}

static bool feature(const Source *source, const Record *record, const char *name, Sample *sample,
                    Scratch *scratch, Error *error) {
    (void)source;
    if (strcmp(name, "label") == 0)
        return sample_from_int(sample, (int64_t)record->id, scratch, error);
    reads++;
    *sample = sample_from_bytes((Bytes){file, file_size});
    return true;
}

static const SourceKind counting = {.locate = locate, .unpack = unpack, .feature = feature};
static const Source source = {.kind = &counting, .sample_count = 10};

typedef struct {
    Arena arena;
    Caches caches;
    Fields fields;
    Inspections inspections;
    Budget budget;
    Scratch scratch;
} Fixture;

static void set_up(Fixture *fixture, const char *yaml) {
    uint8_t grey[SIDE * SIDE];
    for (int i = 0; i < SIDE * SIDE; i++)
        grey[i] = i;
    png_image png = {.version = PNG_IMAGE_VERSION, .width = SIDE, .height = SIDE, .format = PNG_FORMAT_GRAY};
    file_size = sizeof file;
    assert_true(png_image_write_to_memory(&png, file, &file_size, false, grey, 0, NULL));
    kernels_select(CPU_AUTO);
    *fixture = (Fixture){.budget.limit = GIB, .scratch.budget = &fixture->budget};
    Problems problems = {.arena = &fixture->arena};
    Error error;
    fields_parse(&fixture->fields, parse_yaml(yaml, &problems), &fixture->caches, &problems);
    dependencies_resolve(&fixture->fields, &problems);
    assert_true(field_types_learn(&fixture->fields, &source, 1, GIB, &problems, &error));
    mask_alignment_check(&fixture->fields, &problems);
    assert_string_equal(problems.count ? problems.items[0].text : "", "");
    assert_true(inspections_plan(&fixture->inspections, &fixture->fields, GIB, &error));
    reads = 0;
}

static void tear_down(Fixture *fixture) {
    inspections_destroy(&fixture->inspections);
    fields_destroy(&fixture->fields);
    scratch_destroy(&fixture->scratch);
    arena_destroy(&fixture->arena);
}

static Row row_of(Fixture *fixture, SampleKey key) {
    return (Row){&fixture->fields, &fixture->inspections, &source, NULL, key, &fixture->scratch};
}

TEST(fields_and_views_share_one_image) {
    Fixture fixture;
    set_up(&fixture, "a: {from: image, views: 8, transforms: [decode_image, {random_crop: 4}]}\n"
                     "b: {from: image, transforms: [{decode_image: 1}]}\n");
    Row row = row_of(&fixture, (SampleKey){0});
    assert_true(row_check(&row, &(Error){0}));
    assert_int_equal(reads, 1);
    for (int i = 0; i < SIDE * SIDE; i++)
        assert_int_equal(row.out[1][i], i);
    tear_down(&fixture);
}

TEST(fields_run_in_the_order_of_their_needs_and_follow_each_view) {
    Fixture fixture;
    set_up(&fixture,
           "mask: {follows: crops, transforms: [decode_mask]}\n"
           "crops: {from_field: base, views: 5, transforms: [{random_crop: 4}, random_flip]}\n"
           "base: {from: image, output: false, transforms: [{decode_image: 1}, {random_crop: 9}]}\n");
    Row row = row_of(&fixture, (SampleKey){.id = 3});
    assert_true(row_check(&row, &(Error){0}));
    assert_int_equal(reads, 2);
    assert_null(row.out[2]);
    assert_memory_equal(row.out[0], row.out[1], 80);
    assert_memory_not_equal(row.out[1], row.out[1] + 16, 64);
    tear_down(&fixture);
}

TEST(a_row_is_a_function_of_its_key) {
    Fixture fixture;
    set_up(&fixture, "image: {views: 4, transforms: [{decode_image: 1}, {random_crop: 2}]}");
    const SampleKey keys[] = {{0}, {0}, {.seed = 1}, {.epoch = 1}, {.id = 1}, {.repeat = 1}};
    uint8_t results[COUNT_OF(keys)][16];
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        Row row = row_of(&fixture, keys[i]);
        row.out[0] = results[i];
        assert_true(row_check(&row, &(Error){0}));
        assert_int_equal(memcmp(results[0], results[i], sizeof results[0]) == 0, i < 2);
    }
    tear_down(&fixture);
}

TEST(a_tensor_transform_can_find_a_sample_bad) {
    Fixture fixture;
    Error error;
    set_up(&fixture, "label: {transforms: [{add: 1}, {one_hot: 5}]}");
    Row good = row_of(&fixture, (SampleKey){.id = 3}), bad = row_of(&fixture, (SampleKey){.id = 4});
    assert_true(row_check(&good, &error));
    assert_false(row_check(&bad, &error));
    assert_int_equal(error.kind, ERROR_BAD_SAMPLE);
    assert_contains(error.message, "field \"label\": one_hot got 5");
    tear_down(&fixture);
}

TEST(what_a_transform_prepared_is_part_of_the_hash) {
    Fixture fixture;
    set_up(&fixture, "image: {transforms: [decode_image, {rand_augment: {policy: rand, ops: Invert}}]}");
    uint64_t before = field_hash(fixture.fields.at, 0);
    fixture.fields.at->chain.items[1].content_hash = 1;
    assert_int_not_equal(field_hash(fixture.fields.at, 0), before);
    tear_down(&fixture);
}

RUN_TESTS(cmocka_unit_test(fields_and_views_share_one_image),
          cmocka_unit_test(fields_run_in_the_order_of_their_needs_and_follow_each_view),
          cmocka_unit_test(a_row_is_a_function_of_its_key),
          cmocka_unit_test(a_tensor_transform_can_find_a_sample_bad),
          cmocka_unit_test(what_a_transform_prepared_is_part_of_the_hash))
