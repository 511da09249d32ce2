#include "base/scratch.h"

#include "tests/unit/unit.h"

enum { THREADS = 8, ROUNDS = 50, STEPS = 3 };

// Asks in steps for nearly all there is, which would deadlock if it waited while holding some.
static void *work(void *untyped) {
    Budget *budget = untyped;
    Scratch scratch = {.budget = budget};
    Error error;
    bool ok = true;
    for (int round = 0; ok && round < ROUNDS; round++) {
        for (int step = 0; ok && step < STEPS; step++) {
            if (!scratch_alloc(&scratch, round % 2 ? 3 * MIB : 100 * KIB, &error)) {
                ok = scratch_wait(&scratch, scratch_needed(&scratch), &error);
                step = -1;
            }
            ok = ok && budget_used(budget) <= budget->limit;
        }
        scratch_reset(&scratch);
    }
    scratch_destroy(&scratch);
    return ok ? budget : NULL;
}

TEST(workers_that_each_need_most_of_the_budget_take_turns) {
    Budget budget = {.limit = 10 * MIB, .headroom = 10 * MIB};
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work, &budget), 0);
    for (int i = 0; i < THREADS; i++) {
        void *result;
        pthread_join(threads[i], &result);
        assert_non_null(result);
    }
    assert_int_equal(budget_used(&budget), 0);
}

TEST(an_idle_workers_block_goes_to_whoever_needs_it) {
    Budget budget = {.limit = 8 * MIB};
    Scratch idle = {.budget = &budget}, busy = {.budget = &budget};
    Error error;
    assert_non_null(scratch_alloc(&idle, MIB, &error));
    scratch_reset(&idle);
    assert_true(budget_used(&budget) > MIB);
    assert_null(scratch_alloc(&busy, 7 * MIB, &error));
    assert_true(scratch_wait(&busy, scratch_needed(&busy), &error));
    assert_non_null(scratch_alloc(&busy, 7 * MIB, &error));
    assert_false(scratch_wait(&busy, 9 * MIB, &error));
    assert_contains(error.message, "needs at least 9");
    scratch_destroy(&idle);
    scratch_destroy(&busy);
    assert_int_equal(budget_used(&budget), 0);
}

RUN_TESTS(cmocka_unit_test(workers_that_each_need_most_of_the_budget_take_turns),
          cmocka_unit_test(an_idle_workers_block_goes_to_whoever_needs_it))
