#include "transforms/random.h"

#include <math.h>

#include "tests/unit/unit.h"

TEST(exp_and_log_agree_with_libm) {
    for (int i = -2000; i <= 2000; i++) {
        double x = i / 97.0;
        assert_true(fabs(random_exp(x) / exp(x) - 1) < 1e-14);
        assert_true(fabs(random_log(exp(x)) - x) < 1e-14);
    }
}

// The published Philox4x64-10 vector for a zero counter and key. Saved runs depend on these draws.
TEST(the_generator_is_philox) {
    assert_int_equal(random_bits(&(Random){0}), 0x16554D9ECA36314C);
}

RUN_TESTS(cmocka_unit_test(exp_and_log_agree_with_libm), cmocka_unit_test(the_generator_is_philox))
