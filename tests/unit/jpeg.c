// The project's JPEG decoder against libjpeg, on files that libjpeg writes.
#include <stdio.h>

#include <jpeglib.h>

#include "tests/fuzz/jpeg_compare.h"
#include "tests/unit/unit.h"
#include "transforms/random.h"

typedef enum { GREY, FULL, WIDE, SQUARE, SAMPLING_COUNT } Sampling;

typedef struct {
    int size[2], quality, restart_interval;
    Sampling sampling;
    bool optimizes;
    int noise;     // from 0, which is flat, to 256
    int flat_rows; // in percent, at the top
} Recipe;

static Bytes encode(const Recipe *recipe, Random *random) {
    struct jpeg_compress_struct jpeg;
    struct jpeg_error_mgr errors;
    uint8_t *file = NULL, *row = malloc((size_t)3 * recipe->size[1]);
    unsigned long size = 0;
    jpeg.err = jpeg_std_error(&errors);
    errors.trace_level = -1; // no caution about coarse tables
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &file, &size);
    jpeg.image_height = recipe->size[0];
    jpeg.image_width = recipe->size[1];
    jpeg.input_components = 3;
    jpeg.in_color_space = JCS_RGB;
    jpeg_set_defaults(&jpeg);
    jpeg_set_colorspace(&jpeg, recipe->sampling == GREY ? JCS_GRAYSCALE : JCS_YCbCr);
    jpeg_set_quality(&jpeg, recipe->quality, recipe->optimizes); // tables of 16 bits too
    jpeg.comp_info->h_samp_factor = recipe->sampling >= WIDE ? 2 : 1;
    jpeg.comp_info->v_samp_factor = recipe->sampling == SQUARE ? 2 : 1;
    jpeg.optimize_coding = recipe->optimizes;
    jpeg.restart_interval = recipe->restart_interval;
    jpeg_start_compress(&jpeg, TRUE);
    for (uint64_t y = 0, state = random_bits(random); y < jpeg.image_height; y++) {
        uint64_t noise = y * 100 < (uint64_t)recipe->flat_rows * jpeg.image_height ? 0 : recipe->noise;
        for (int i = 0; i < 3 * recipe->size[1]; i++)
            row[i] = noise ? i % 3 * 90 + i / 7 + y * (i % 3) + mix64(++state) % noise : 90;
        jpeg_write_scanlines(&jpeg, &row, 1);
    }
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    free(row);
    return (Bytes){file, size};
}

static Recipe draw_recipe(Random *random) {
    Recipe recipe = {.quality = 1 + (int)random_below(random, 100),
                     .restart_interval = random_below(random, 3)
                                             ? 0
                                             : 1 + (int)random_below(random, 1 << random_below(random, 11)),
                     .sampling = (Sampling)random_below(random, SAMPLING_COUNT),
                     .optimizes = random_below(random, 2),
                     .noise = 1 << random_below(random, 9),
                     .flat_rows = random_below(random, 4) ? 0 : (int)random_below(random, 120)};
    int longest = 5 << random_below(random, 8);
    for (int axis = 0; axis < 2; axis++)
        recipe.size[axis] = 1 + (int)random_below(random, longest);
    return recipe;
}

static JpegOutcome compare(Bytes file, uint64_t choices, unsigned rest) {
    Scratch scratch = {&(Budget){.limit = GIB}};
    Image image;
    bool opens = image_open(&image, file, &(Error){0}) && image.size[0] * image.size[1] <= 1 << 24;
    JpegOutcome outcome = opens ? jpeg_compare(image, choices, rest, &scratch) : JPEG_IS_BAD;
    scratch_destroy(&scratch);
    return outcome;
}

#define WHOLE 0xFFFF0000FFFF0000

TEST(sound_files_give_libjpegs_pixels_without_its_help) {
    for (uint64_t seed = 0; seed < 600; seed++) {
        Random random = {.sample_key.seed = seed};
        Recipe recipe = draw_recipe(&random);
        Bytes file = encode(&recipe, &random);
        for (int crop = 0; crop < 4; crop++) {
            unsigned rest = (unsigned)random_below(&random, 32);
            bool is_left =
                recipe.sampling >= WIDE && (recipe.size[1] <= 4 || (recipe.sampling == WIDE && rest % 8 > 4 &&
                                                                    (rest % 8 == 7 || recipe.size[1] <= 16)));
            JpegOutcome outcome = compare(file, crop ? random_bits(&random) : WHOLE, rest);
            if (outcome < (is_left ? JPEG_FELL_BACK : JPEG_WAS_OURS))
                fail_msg("seed %" PRIu64 ", crop %d, choice %u: outcome %d", seed, crop, rest, outcome);
        }
        free((void *)file.data);
    }
}

TEST(damaged_files_give_libjpegs_pixels_or_its_error) {
    int outcomes[JPEG_WAS_OURS + 1] = {0};
    for (uint64_t seed = 0; seed < 1000; seed++) {
        Random random = {.sample_key = {seed, 1}};
        Recipe recipe = draw_recipe(&random);
        Bytes file = encode(&recipe, &random);
        uint8_t *bytes = (uint8_t *)file.data;
        int64_t at =
            (int64_t)file.size - 1 - random_below(&random, (int64_t)file.size >> random_below(&random, 4));
        if (seed % 4 == 0)
            file.size = at + 1;
        else if (seed % 4 == 1)
            memset(bytes + at, (int)random_below(&random, 256),
                   min64(random_below(&random, 99), (int64_t)file.size - at));
        else
            bytes[at] = seed % 4 == 2 ? 0xFF : bytes[at] ^ 1 << random_below(&random, 8);
        JpegOutcome outcome = compare(file, random_bits(&random), (unsigned)random_below(&random, 32));
        if (outcome == JPEG_DIFFERS)
            fail_msg("seed %" PRIu64, seed);
        outcomes[outcome]++;
        free(bytes);
    }
    assert_true(outcomes[JPEG_IS_BAD] > 50 && outcomes[JPEG_FELL_BACK] > 5 && outcomes[JPEG_WAS_OURS] > 50);
}

static int64_t symbols_decoded;
static JpegKernels counted;

static void count_symbols(const HuffmanScan *scan, HuffmanLane *const *lanes, int count) {
    const HuffmanPoint *before = lanes[0]->log;
    counted.huffman_lanes(scan, lanes, count);
    symbols_decoded += (lanes[0]->log - before) * HUFFMAN_BURST * count;
}

// A flat picture repeats a few bits for ever, so a lane that starts inside them stays out of step.
TEST(lanes_that_never_agree_cost_a_fixed_factor) {
    for (int side = 500; side <= 2000; side *= 2) {
        Recipe recipe = {
            {side, side}, 90, .sampling = side == 1000 ? SQUARE : FULL, .optimizes = side != 2000};
        Bytes file = encode(&recipe, &(Random){0});
        assert_int_equal(compare(file, WHOLE, 8), JPEG_WAS_OURS);
        Scratch scratch = {&(Budget){.limit = GIB}};
        Image image;
        Pixels pixels;
        Error error;
        counted = kernels.jpeg;
        kernels.jpeg.huffman_lanes = count_symbols;
        symbols_decoded = 0;
        assert_true(image_open(&image, file, &error) &&
                    image_decode(&image, &(Region){.count = {side, side}}, 3, &pixels, &scratch, &error));
        int64_t symbols = (int64_t)side * side / BLOCK_AREA * (recipe.sampling == FULL ? 6 : 3);
        assert_in_range(symbols_decoded, symbols, 6 * symbols);
        scratch_destroy(&scratch);
        free((void *)file.data);
    }
}

RUN_TESTS(cmocka_unit_test(sound_files_give_libjpegs_pixels_without_its_help),
          cmocka_unit_test(damaged_files_give_libjpegs_pixels_or_its_error),
          cmocka_unit_test(lanes_that_never_agree_cost_a_fixed_factor))
