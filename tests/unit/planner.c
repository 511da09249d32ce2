// What the layout planner makes of a chain.
#include "tests/unit/unit.h"
#include "transforms/layout/pass.h"
#include "transforms/ops/chain.h"

#define TO_BFLOAT16 "{normalize: imagenet}, {cast: bfloat16}"

TEST(chains_reduce_to_the_simplest_pass) {
    static const struct {
        int64_t rows;
        const char *chain, *pass;
        int64_t table_size;
    } cases[] = {
        {128, "[{transpose: HWCN}, {transpose: NHWC}]", "0 passes", 0},
        {128, "[{space_to_depth: 4}, {depth_to_space: 4}, flatten]", "0 passes", 0},
        {128, "[{space_to_batch: [2, 2]}, {batch_to_space: [2, 2]}]", "0 passes", 0},
        {128, "[{reverse: [H, C]}, {reverse: [C, H]}]", "0 passes", 0},
        {128, "[" TO_BFLOAT16 ", {space_to_depth: 2}, {transpose: auto}]",
         "1 pass: transpose x8 (lines of 128), normalize uint8 to bfloat16;", 0},
        {128, "[{space_to_depth: 2}, {transpose: HWCN}, {cast: float32}]",
         "1 pass: transpose x8 (lines of 128), cast uint8 to float32;", 0},
        {8, "[{space_to_depth: 2}, {transpose: auto}]", "1 pass: interleave x8 (16 rows, runs of 6);", 0},
        {128, "[{transpose: NCHW}]", "1 pass: pick x8", 0},
        {32, "[{pad: [[0, 0], [3, 3], [3, 3], [0, 0]]}, {space_to_depth: 2}, {transpose: HWCN}]",
         "1 pass: transpose x8 (lines of 32), pad;", 230 * 230},
        {32, "[{transpose: NCHW}, {reshape: [-1, 7, 21504]}, {transpose: [0, 2, 1]}]", "1 pass",
         3 * 224 * 224},
    };
    kernels_select(CPU_SCALAR);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Arena arena = {0};
        Problems problems = {.arena = &arena};
        Chain chain = {0};
        Shape sample = shape_of_sample(3, (int64_t[]){224, 224, 3});
        View view;
        Pass pass;
        Error error;
        assert_true(chain_parse(&chain, parse_yaml(cases[i].chain, &problems), &problems));
        view_init(&view, DTYPE_UINT8, &sample, cases[i].rows, GIB);
        assert_true(chain_plan_until(&chain, chain.count, &view, &error) && pass_plan(&pass, &view, &error));
        assert_contains(pass_describe(&pass).chars, cases[i].pass);
        assert_int_equal(view.table_size, cases[i].table_size);
        pass_destroy(&pass);
        view_destroy(&view);
        arena_destroy(&arena);
    }
}

RUN_TESTS(cmocka_unit_test(chains_reduce_to_the_simplest_pass))
