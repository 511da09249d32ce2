// Times one field's tensor transforms on one core, beside memcpy, and prints JSON.
//
// usage: layout LEVEL DTYPE '[ROWS, SIZES...]' '[TRANSFORMS...]'
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/mapping.h"
#include "config/yaml.h"
#include "transforms/layout/pass.h"
#include "transforms/ops/chain.h"

enum { ROUNDS = 41 };

typedef struct {
    int level, dtype;
    Ints shape;
    Chain chain;
} Setup;

static void parse(Setup *setup, char **words, Problems *problems) {
    const Value *values[4];
    for (int i = 0; i < 4; i++)
        if (!(values[i] = yaml_read((Bytes){(uint8_t *)words[i], strlen(words[i])},
                                    (ConfigLocation){.file = "layout"}, problems)))
            return;
    args_parse_one(&(Arg){"level", ARG_CHOICE, .choices = cpu_level_names}, values[0], &setup->level,
                   problems);
    args_parse_one(&(Arg){"dtype", ARG_CHOICE, .choices = dtype_names}, values[1], &setup->dtype, problems);
    args_parse_one(&(Arg){"shape", ARG_INTS, .min = 1, .max = 1e6}, values[2], &setup->shape, problems);
    chain_parse(&setup->chain, values[3], problems);
    if (!kernels_select(setup->level))
        problems_add(problems, values[0]->place, "this CPU does not have %s", words[0]);
}

static int compare_times(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static double median_ms(int64_t *times) {
    qsort(times, ROUNDS, sizeof *times, compare_times);
    return clock_seconds(times[ROUNDS / 2]) * 1e3;
}

static bool measure(const Setup *setup, Error *error) {
    static View view;
    static Pass pass;
    Shape sample = shape_of_sample(setup->shape.count - 1, setup->shape.at + 1);
    view_init(&view, setup->dtype, &sample, setup->shape.at[0], 16 * GIB);
    if (!chain_plan_until(&setup->chain, setup->chain.count, &view, error) || !pass_plan(&pass, &view, error))
        return false;
    int64_t in_bytes = view.input_elements * dtype_size(setup->dtype),
            copied = max64(in_bytes, pass.elements * dtype_size(pass.dtype));
    Mapping in, out, scratch;
    if (!mapping_create(&in, copied + KERNEL_SLACK, false, error) ||
        !mapping_create(&out, copied, false, error) ||
        !mapping_create(&scratch, pass.scratch_bytes, false, error))
        return false;
    for (int64_t i = 0; i < copied; i++)
        in.data[i] = 0x30 + mix64(i) % 16; // ordinary numbers in every type
    int64_t pass_ns[ROUNDS], copy_ns[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        int64_t start = clock_now();
        memcpy(out.data, in.data, copied);
        copy_ns[round] = clock_now() - start;
        pass_run(&pass, &(PassData){.out = out.data, .in = in.data}, 0, pass.tile_count, scratch.data);
        pass_ns[round] = clock_now() - start - copy_ns[round];
    }
    printf("{\"ms\": %.4f, \"memcpy_ms\": %.4f, \"plan\": \"%s\"}\n", median_ms(pass_ns), median_ms(copy_ns),
           pass_describe(&pass).chars);
    return true;
}

int main(int argc, char **argv) {
    static Setup setup;
    static Arena arena;
    Problems problems = {.arena = &arena};
    Error error = {.message = "usage: layout LEVEL DTYPE '[ROWS, SIZES...]' '[TRANSFORMS...]'"};
    if (argc == 5)
        parse(&setup, argv + 1, &problems);
    if (argc == 5 && problems.count == 0 && measure(&setup, &error))
        return EXIT_SUCCESS;
    fprintf(stderr, "%s\n", problems.count ? problems.items[0].text : error.message);
    return EXIT_FAILURE;
}
