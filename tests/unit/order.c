#include "infeed/order/order.h"

#include "tests/unit/unit.h"

static Order shuffled(uint64_t seed, uint64_t sample_count) {
    return (Order){.kind = &order_shuffle, .seed = seed, .sample_count = sample_count, .repeats = 1};
}

TEST(each_order_has_its_versioned_name) {
    Order order = shuffled(0, 10);
    assert_string_equal(order_name(&order).chars, "shuffle-v1");
    order.kind = &order_sequential;
    assert_string_equal(order_name(&order).chars, "sequential-v1");
    order = (Order){.kind = &order_partitions, .repeats = 3, .partitions = {.count = 4, .window = 1024}};
    assert_string_equal(order_name(&order).chars, "partitions-v1-4-window-1024-repeats-3");
}

TEST(every_epoch_holds_each_sample_once) {
    static const uint64_t counts[] = {1, 2, 3, 63, 64, 65, 1000, 4097};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        Order order = shuffled(i, counts[i]);
        uint8_t seen[4097] = {0};
        for (uint64_t position = 0; position < 3 * counts[i]; position++) {
            SampleKey sample_key = order_at(&order, position);
            assert_in_range(sample_key.id, 0, counts[i] - 1);
            assert_int_equal(seen[sample_key.id]++, sample_key.epoch);
        }
    }
}

TEST(the_next_seed_is_not_the_next_epoch) {
    Order first = shuffled(0, 1000), second = shuffled(1, 1000);
    int same = 0;
    for (uint64_t position = 0; position < 1000; position++)
        same += order_at(&first, 1000 + position).id == order_at(&second, position).id;
    assert_in_range(same, 0, 10);
}

TEST(a_tiny_dataset_is_shuffled_evenly) {
    enum { COUNT = 5, EPOCHS = 20000 };
    Order order = shuffled(7, COUNT);
    int times[COUNT][COUNT] = {0};
    for (uint64_t position = 0; position < COUNT * EPOCHS; position++)
        times[position % COUNT][order_at(&order, position).id]++;
    for (int i = 0; i < COUNT * COUNT; i++)
        assert_in_range(times[i / COUNT][i % COUNT], 3750, 4250);
}

RUN_TESTS(cmocka_unit_test(each_order_has_its_versioned_name),
          cmocka_unit_test(every_epoch_holds_each_sample_once),
          cmocka_unit_test(the_next_seed_is_not_the_next_epoch),
          cmocka_unit_test(a_tiny_dataset_is_shuffled_evenly))
