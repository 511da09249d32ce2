#include "infeed/order.h"

#include "tests/unit/unit.h"

TEST(every_epoch_holds_each_sample_once) {
    static const uint64_t counts[] = {1, 2, 3, 63, 64, 65, 1000, 4097};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        Order order = {.shuffle = true, .seed = i, .sample_count = counts[i], .repeats = 1};
        uint8_t seen[4097] = {0};
        for (uint64_t position = 0; position < 3 * counts[i]; position++) {
            Occasion occasion = order_at(&order, position);
            assert_in_range(occasion.id, 0, counts[i] - 1);
            assert_int_equal(seen[occasion.id]++, occasion.epoch);
        }
    }
}

TEST(the_next_seed_is_not_the_next_epoch) {
    Order first = {true, 0, 1000, 1}, second = {true, 1, 1000, 1};
    int same = 0;
    for (uint64_t position = 0; position < 1000; position++)
        same += order_at(&first, 1000 + position).id == order_at(&second, position).id;
    assert_in_range(same, 0, 10);
}

TEST(a_tiny_dataset_is_shuffled_evenly) {
    enum { COUNT = 5, EPOCHS = 20000 };
    Order order = {true, 7, COUNT, 1};
    int times[COUNT][COUNT] = {0};
    for (uint64_t position = 0; position < COUNT * EPOCHS; position++)
        times[position % COUNT][order_at(&order, position).id]++;
    for (int i = 0; i < COUNT * COUNT; i++)
        assert_in_range(times[i / COUNT][i % COUNT], 3750, 4250);
}

RUN_TESTS(cmocka_unit_test(every_epoch_holds_each_sample_once),
          cmocka_unit_test(the_next_seed_is_not_the_next_epoch),
          cmocka_unit_test(a_tiny_dataset_is_shuffled_evenly))
