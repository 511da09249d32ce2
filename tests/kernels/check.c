// Checks every kernel of every CPU level against plain C, or times them.
//
// usage: check [--bench | SEED]
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/kernels/trial.h"

enum { TRIALS = 300, BUFFER_BYTES = 1 << 17, GUARD = 256, GUARD_BYTE = 0xA5, LONGEST = 1024, MAX_PAIRS = 4 };

// Variant 1 is exact. The weights overshoot about as much as a cubic's.
static Filter random_filter(Trial *trial, int count, int inputs) {
    static int32_t first[LONGEST];
    static int16_t high[2 * MAX_PAIRS * LONGEST], low[2 * MAX_PAIRS * LONGEST];
    Filter filter = {count,
                     (int)choose(trial, 1, MAX_PAIRS, 1 + trial->variant),
                     (int)round_up(count, FILTER_GROUP),
                     first,
                     high,
                     trial->variant ? low : NULL};
    for (int i = 0; i < filter.pitch; i++)
        first[i] = (int32_t)between(trial, 0, inputs - 1);
    for (int i = 0; i < 2 * filter.pairs * filter.pitch; i++) {
        high[i] = (int16_t)(between(trial, -3000, 11000) / filter.pairs);
        low[i] = (int16_t)between(trial, -128, 127);
    }
    return filter;
}

static void try_resize_row(Trial *trial, const Kernels *table) {
    int inputs = (int)choose(trial, 1, 100, 320);
    Filter filter = random_filter(trial, (int)choose(trial, 1, 70, 224), inputs);
    uint8_t *in = noise(trial, inputs * 3 + KERNEL_SLACK);
    RUN(trial, table->resize_row((int16_t *)trial->out, in, &filter));
    trial->elements = filter.count * 3;
    trial->size = trial->elements * 2;
    trial->slack = (filter.pitch - filter.count) * 6 + KERNEL_SLACK;
    free(in);
}

static void try_resize_lanes(Trial *trial, const Kernels *table) {
    static uint8_t picks[4 * LONGEST];
    int inputs = (int)choose(trial, 1, 300, 960);
    LaneFilter lanes = {random_filter(trial, (int)choose(trial, 1, 200, 672), inputs), picks,
                        (int)choose(trial, 2, 8, 6)};
    for (int i = 0; i < 4 * lanes.filter.pitch; i++)
        picks[i] = i % 2 ? LANE_SKIP : between(trial, 0, LANE_BYTES - 1);
    uint8_t *in = noise(trial, inputs + KERNEL_SLACK);
    RUN(trial, table->resize_lanes((int16_t *)trial->out, in, &lanes));
    trial->elements = lanes.filter.count;
    trial->size = trial->elements * 2;
    trial->slack = (lanes.filter.pitch - lanes.filter.count) * 2;
    free(in);
}

static void try_resize_column(Trial *trial, const Kernels *table) {
    int count = (int)choose(trial, 1, 200, 672), y = (int)between(trial, 0, 19);
    Filter filter = random_filter(trial, 20, 1);
    int16_t *rows[2 * MAX_PAIRS];
    for (int tap = 0; tap < 2 * MAX_PAIRS; tap++) {
        rows[tap] = malloc(count * sizeof(int16_t));
        for (int x = 0; x < count; x++)
            rows[tap][x] = (int16_t)(filter.low ? between(trial, 0, 255) : between(trial, -6000, 22000));
    }
    trial->out += choose(trial, 0, 63, 0);
    RUN(trial, table->resize_column(trial->out, (const int16_t *const *)rows, count, &filter, y));
    trial->elements = trial->size = count;
    for (int tap = 0; tap < 2 * MAX_PAIRS; tap++)
        free(rows[tap]);
}

static void try_warp_row(Trial *trial, const Kernels *table) {
    static int16_t weights[WARP_TAPS << WARP_PHASE_BITS];
    for (size_t i = 0; i < COUNT_OF(weights); i++)
        weights[i] = (int16_t)between(trial, -600, 2000);
    int64_t count = choose(trial, 0, 40, 224), side = count + WARP_TAPS,
            pixel = (int64_t)1 << WARP_POSITION_BITS;
    uint8_t *in = noise(trial, side * side * 3 + KERNEL_SLACK);
    WarpRow job = {trial->out, in, side * 3, weights, count, .y = count * pixel};
    job.step_x = between(trial, 0, pixel);
    job.step_y = -between(trial, 0, pixel);
    RUN(trial, table->warp_row(&job));
    trial->elements = trial->size = count * 3;
    free(in);
}

static void try_transpose(Trial *trial, const Kernels *table) {
    Window windows[12];
    int width = 1 << trial->variant, side = WINDOW_BYTES / width, count = (int)choose(trial, 0, 12, 12),
        rows = (int)choose(trial, 1, 140, 128);
    int64_t stride = choose(trial, 200, 260, 192) * width;
    trial->row_bytes = rows * width;
    for (int i = 0; i < count; i++) {
        windows[i].source = (int32_t)choose(trial, 0, stride - 1, i * WINDOW_BYTES);
        for (int lane = 0; lane < side; lane++)
            windows[i].targets[lane] = (int32_t)(((side - 1 - lane) * count + i) * trial->row_bytes);
    }
    uint8_t *in = noise(trial, rows * stride + KERNEL_SLACK);
    bool backwards = choose(trial, 0, 1, 0);
    Transpose job = {trial->out, in + backwards * (rows - 1) * stride, windows, count,
                     rows,       backwards ? -stride : stride};
    RUN(trial, table->transpose[trial->variant](&job));
    trial->elements = count * side * rows;
    trial->size = trial->elements * width;
    free(in);
}

static void try_copy_runs(Trial *trial, const Kernels *table) {
    int32_t offsets[LONGEST];
    int64_t count = choose(trial, 0, 40, 672),
            size = choose(trial, 1, trial->variant ? 80 : 9, trial->variant ? 24 : 6);
    for (int64_t i = 0; i < count; i++)
        offsets[i] = (int32_t)choose(trial, 0, count * size - size, (i / 2 + i % 2 * count / 2) * size);
    uint8_t *in = noise(trial, count * size + KERNEL_SLACK);
    RUN(trial, table->copy_runs(trial->out, in, offsets, count, size));
    trial->elements = trial->size = count * size;
    trial->slack = KERNEL_SLACK;
    free(in);
}

// The variant is the size of a run, or 0 for any.
static void try_interleave(Trial *trial, const Kernels *table) {
    int32_t rows[20];
    int64_t size = trial->variant ? trial->variant : choose(trial, 2, KERNEL_SLACK, 12),
            row_count =
                choose(trial, 0, 1, 1) ? choose(trial, 1, 5, size == 2 ? 2 : 8) * 2 : between(trial, 1, 20),
            count = choose(trial, 1, 70, 56), last_row = (row_count - 1) * count * size;
    for (int64_t row = 0; row < row_count; row++)
        rows[row] = (int32_t)choose(trial, 0, last_row, row * count * size);
    uint8_t *in = noise(trial, last_row + count * size + KERNEL_SLACK);
    trial->out += choose(trial, 0, 63, 0);
    Interleave job = {trial->out, in, rows, row_count, count, size};
    RUN(trial, table->interleave(&job));
    trial->row_bytes = row_count * size;
    trial->elements = trial->size = count * trial->row_bytes;
    free(in);
}

static void try_pick(Trial *trial, const Kernels *table) {
    int width = 1 << trial->variant;
    int64_t count = choose(trial, 1, 100, LONGEST), stride = choose(trial, -2, 6, 3),
            reach = (count - 1) * llabs(stride) * width;
    uint8_t *in = noise(trial, reach + width + KERNEL_SLACK);
    RUN(trial, table->pick(trial->out, in + (stride < 0 ? reach : 0), count, stride, width));
    trial->elements = count;
    trial->size = count * width;
    trial->slack = KERNEL_SLACK;
    free(in);
}

static void try_normalize(Trial *trial, const Kernels *table) {
    static float mean[LONGEST], scale[LONGEST];
    int width = trial->variant ? 2 : 4;
    int64_t count = choose(trial, 0, 200, LONGEST);
    for (int64_t i = 0; i < count; i++) {
        mean[i] = (float)between(trial, 0, 255000) / 1000;
        scale[i] = 1000 / (float)between(trial, 1, 99000);
    }
    trial->out += choose(trial, 0, 1, 0) * between(trial, 0, 16) * width;
    uint8_t *in = noise(trial, count);
    Normalize job = {trial->out, in, mean, scale, count, choose(trial, 0, 1, 0)};
    RUN(trial, (trial->variant ? table->normalize_to_bfloat16 : table->normalize_to_float32)(&job));
    trial->elements = count;
    trial->size = count * width;
    free(in);
}

static void try_normalize_cycles(Trial *trial, const Kernels *table) {
    float mean[2 * NORMALIZE_CYCLE], scale[2 * NORMALIZE_CYCLE];
    for (int i = 0; i < NORMALIZE_CYCLE; i++) {
        mean[i] = mean[i + NORMALIZE_CYCLE] = (float)between(trial, 0, 255000) / 1000;
        scale[i] = scale[i + NORMALIZE_CYCLE] = 1000 / (float)between(trial, 1, 99000);
    }
    int64_t count = choose(trial, 0, 400, 96 * NORMALIZE_CYCLE);
    trial->out += choose(trial, 0, 1, 0) * between(trial, 0, 16) * 2;
    uint8_t *in = noise(trial, count);
    Normalize job = {trial->out, in, mean, scale, count, choose(trial, 0, 1, 0)};
    RUN(trial, table->normalize_cycles(&job));
    trial->elements = count;
    trial->size = count * 2;
    free(in);
}

static void try_to_bfloat16(Trial *trial, const Kernels *table) {
    static const uint32_t edges[] = {0x3F808000, 0x3F818000, 0x7F7FFFFF, 0x00018000,
                                     0x7F800000, 0x7F800001, 0xFFFFFFFF, 0x80000000};
    int64_t count = choose(trial, 1, 200, LONGEST);
    uint8_t *in = noise(trial, count * 4);
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        memcpy(in + between(trial, 0, count - 1) * 4, &edges[i], 4);
    RUN(trial, table->to_bfloat16((uint16_t *)trial->out, (const float *)in, count));
    trial->elements = count;
    trial->size = count * 2;
    free(in);
}

static void try_copy_out(Trial *trial, const Kernels *table) {
    trial->elements = trial->size = choose(trial, 0, 300, 65536);
    trial->out += choose(trial, 0, 63, 0);
    uint8_t *in = noise(trial, trial->size);
    RUN(trial, table->copy_out(trial->out, in, trial->size));
    free(in);
}

static const struct Subject {
    const char *name;
    void (*try)(Trial *trial, const Kernels *table);
    int variant;
} subjects[] = {
    {"resize_row", try_resize_row, 0},
    {"resize_row exact", try_resize_row, 1},
    {"resize_lanes", try_resize_lanes, 0},
    {"resize_lanes exact", try_resize_lanes, 1},
    {"resize_column", try_resize_column, 0},
    {"resize_column exact", try_resize_column, 1},
    {"warp_row", try_warp_row, 0},
    {"to_grey", try_to_grey, 0},
    {"to_grey in place", try_to_grey, 1},
    {"blend", try_blend, 0},
    {"turn_hue", try_turn_hue, 0},
    {"huffman_lanes", try_huffman_lanes, 0},
    {"idct", try_idct, 0},
    {"idct of any numbers", try_idct, 1},
    {"ycc_to_rgb", try_ycc_to_rgb, 0},
    {"ycc_to_rgb upsampled", try_ycc_to_rgb, 1},
    {"transpose x8", try_transpose, 0},
    {"transpose x16", try_transpose, 1},
    {"transpose x32", try_transpose, 2},
    {"transpose x64", try_transpose, 3},
    {"copy_runs short", try_copy_runs, 0},
    {"copy_runs long", try_copy_runs, 1},
    {"interleave", try_interleave, 0},
    {"interleave 2 bytes", try_interleave, 2},
    {"interleave 6 bytes", try_interleave, 6},
    {"interleave 24 bytes", try_interleave, 24},
    {"pick x8", try_pick, 0},
    {"pick x16", try_pick, 1},
    {"pick x32", try_pick, 2},
    {"pick x64", try_pick, 3},
    {"normalize_to_float32", try_normalize, 0},
    {"normalize_to_bfloat16", try_normalize, 1},
    {"normalize_cycles", try_normalize_cycles, 0},
    {"to_bfloat16", try_to_bfloat16, 0},
    {"copy_out", try_copy_out, 0},
};

static Trial run(const struct Subject *subject, const Kernels *table, uint64_t seed, bool is_timed,
                 uint8_t *buffer) {
    Trial trial = {.state = mix64(seed),
                   .is_timed = is_timed,
                   .variant = subject->variant,
                   .out = buffer + GUARD,
                   .row_bytes = BUFFER_BYTES};
    memset(buffer, GUARD_BYTE, BUFFER_BYTES);
    subject->try(&trial, table);
    table->fence();
    memset(trial.out + trial.size, GUARD_BYTE, trial.slack);
    return trial;
}

static alignas(64) uint8_t expected[BUFFER_BYTES], actual[BUFFER_BYTES];

static bool check(const struct Subject *subject, const char *level, uint64_t first_seed) {
    bool has_output = false;
    for (uint64_t seed = first_seed; seed < first_seed + TRIALS; seed++) {
        run(subject, &kernels_plain, seed, false, expected);
        Trial trial = run(subject, &kernels, seed, false, actual);
        has_output |= trial.size > 0 && trial.out[0] != GUARD_BYTE;
        if (memcmp(expected, actual, BUFFER_BYTES) == 0)
            continue;
        int64_t at = 0;
        while (expected[at] == actual[at])
            at++;
        int64_t offset = actual + at - trial.out;
        printf("%s at %s, seed %" PRIu64 ": row %" PRId64 ", byte column %" PRId64
               " is %02x, not %02x (the output has %" PRId64 " bytes)\n",
               subject->name, level, seed, offset / trial.row_bytes, offset % trial.row_bytes, actual[at],
               expected[at], trial.size);
        return false;
    }
    if (!has_output)
        printf("%s at %s: no trial wrote anything\n", subject->name, level);
    return has_output;
}

static void print_time(const struct Subject *subject, const char *level) {
    double best = 1e9;
    for (int round = 0; round < 9; round++) {
        Trial trial = run(subject, &kernels, 1, true, actual);
        double each = (double)trial.elapsed_ns / (double)trial.elements;
        best = each < best ? each : best;
    }
    printf("%-24s %-7s %7.3f ns an element\n", subject->name, level, best);
}

static bool select_level(CpuLevel level) {
#ifdef EMULATE_AVX512
    if (level != CPU_AVX512 || !kernels_select(CPU_AVX2))
        return false;
    kernels_add_avx512(&kernels);
    return true;
#else
    return kernels_select(level);
#endif
}

int main(int argc, char **argv) {
    bool is_timed = argc > 1 && strcmp(argv[1], "--bench") == 0;
    uint64_t seed = argc > 1 ? strtoull(argv[1], NULL, 10) : 0;
    int passed = 0, failed = 0;
    for (CpuLevel level = is_timed ? CPU_SCALAR : CPU_AVX2; cpu_level_names[level]; level++) {
        bool is_available = select_level(level);
        printf("%s kernels: %s\n", cpu_level_names[level], is_available ? "running" : "skipped");
        for (const struct Subject *subject = subjects;
             is_available && subject < subjects + COUNT_OF(subjects); subject++) {
            if (is_timed)
                print_time(subject, cpu_level_names[level]);
            else
                ++*(check(subject, cpu_level_names[level], seed) ? &passed : &failed);
        }
    }
    if (is_timed)
        return 0;
    if (passed + failed == 0)
        printf("Nothing was checked: this CPU runs none of the vector kernels.\n");
    printf("kernels: %d passed, %d failed\n", passed, failed);
    return failed > 0 || passed == 0;
}
