#include "infeed/order/mixture.h"

#include <math.h>

#include "infeed/order/partitions.h"
#include "infeed/order/permute.h"
#include "tests/unit/unit.h"

enum { MAX_SOURCES = 20, SPAN = 1000 };

static OrderSource sources[MAX_SOURCES];

// Source i has the ids from i * SPAN on, and 300 + 7i of them.
static Order mixture_of(const uint64_t *weights, int count, int64_t partitions, uint64_t repeats) {
    Order order = {.kind = &order_mixture,
                   .seed = 5,
                   .repeats = repeats,
                   .partitions = {.count = partitions, .window = 40},
                   .mixture = {partitions ? &order_partitions : &order_shuffle, sources, count}};
    for (int i = 0; i < count; i++) {
        sources[i] = (OrderSource){weights[i], (uint64_t)i * SPAN, 300 + 7 * i, order.partitions};
        order.sample_count += sources[i].sample_count;
        if (partitions)
            partitions_fit(&sources[i].partitions, sources[i].sample_count, 1);
    }
    return order;
}

static Order random_mixture(uint64_t trial, int count, int64_t partitions) {
    static const uint64_t limits[] = {4, 20, 1000, 1000000000000};
    uint64_t weights[MAX_SOURCES];
    for (int i = 0; i < count; i++) {
        uint64_t draw = permute_key(trial, i);
        weights[i] = 1 + draw % limits[(trial % 3 ? trial : mix64(draw)) % COUNT_OF(limits)];
    }
    return mixture_of(weights, count, partitions, 1);
}

// The most rows by which a source misses its share, in any run of whole groups of positions.
static double worst_miss(const Order *order, uint64_t first, uint64_t stride, int group, int group_count) {
    double total = 0, worst = 0, ahead[MAX_SOURCES] = {0}, low[MAX_SOURCES] = {0}, high[MAX_SOURCES] = {0};
    for (int i = 0; i < order->mixture.count; i++)
        total += (double)sources[i].weight;
    for (int row = 0; row < group * group_count; row++) {
        ahead[order_at(order, first + row * stride).id / SPAN]++;
        for (int i = 0; row % group == group - 1 && i < order->mixture.count; i++) {
            ahead[i] -= group * (double)sources[i].weight / total;
            low[i] = fmin(low[i], ahead[i]);
            high[i] = fmax(high[i], ahead[i]);
            worst = fmax(worst, high[i] - low[i]);
        }
    }
    return worst - 1e-6;
}

TEST(its_name_has_all_that_decides_it) {
    Order order = mixture_of((uint64_t[]){3, 1}, 2, 0, 1);
    assert_string_equal(order_name(&order).chars, "mixture-v1-weights-3-1-shuffle-v1");
    order = mixture_of((uint64_t[]){3, 1}, 2, 4, 2);
    assert_string_equal(order_name(&order).chars,
                        "mixture-v1-weights-3-1-partitions-v1-4-window-40-repeats-2");
    order = random_mixture(1, MAX_SOURCES, 0);
    Text name = order_name(&order);
    sources[MAX_SOURCES - 1].weight++;
    assert_string_not_equal(name.chars, order_name(&order).chars);
}

TEST(version_1_never_changes) {
    static const uint64_t weights[] = {5, 3, 2, 7, 1, 1000003, 999, 12, 40, 77777, 6, 8, 9, 31, 2, 5, 500000};
    static const struct {
        int count, partitions, repeats;
        uint64_t hash;
    } pinned[] = {{2, 0, 1, 0x8038cd3fa71246cc},
                  {5, 0, 3, 0x706b7ee403fbdb38},
                  {4, 6, 1, 0x0d41cbac81f2bd7d},
                  {17, 64, 2, 0x74b0cee0771d78cd}};
    for (size_t i = 0; i < COUNT_OF(pinned); i++) {
        Order order = mixture_of(weights, pinned[i].count, pinned[i].partitions, pinned[i].repeats);
        uint64_t hash = text_hash(order_name(&order).chars, 0);
        for (uint64_t row = 0; row < 4000; row++) {
            uint64_t position = row < 2000 ? row : permute_key(0, row) >> 4;
            SampleKey key = order_at(&order, position);
            hash = mix64(mix64(mix64(mix64(hash + key.id) + key.epoch) + key.repeat) + key.seed);
            hash = mix64(hash + order_substitute(&order, position, (int)(row % 20)).id);
        }
        assert_int_equal(hash, pinned[i].hash);
    }
}

TEST(each_split_misses_a_share_by_less_than_a_row) {
    for (uint64_t trial = 0; trial < 160; trial++) {
        int count = 2 + (int)(trial / 4 % 15);
        Order order = random_mixture(trial, count, 0);
        assert_true(worst_miss(&order, trial % 5 ? 0 : (uint64_t)1 << 61, 1, 1, 1000) < ceil(log2(count)));
    }
}

TEST(partitions_keep_the_shares_alone_and_together) {
    static const int counts[] = {2, 6, 16, 64, 256};
    static const struct {
        int sources;
        double miss;
    } limits[] = {{2, 1}, {3, 4}, {4, 4}, {8, 17}};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        double worst = 0;
        for (uint64_t trial = 0; trial < 40; trial++) {
            int partitions = counts[trial % COUNT_OF(counts)];
            Order order = random_mixture(trial, limits[i].sources, partitions);
            assert_true(worst_miss(&order, trial % partitions, partitions, 1, 200) <
                        ceil(log2(limits[i].sources)));
            worst = fmax(worst, worst_miss(&order, 0, 1, partitions, 64));
        }
        assert_true(worst < limits[i].miss);
    }
}

TEST(each_source_goes_through_its_own_order_without_a_gap) {
    static const int counts[] = {0, 3, 16};
    for (uint64_t trial = 0; trial < 30; trial++) {
        int partitions = counts[trial % COUNT_OF(counts)], stride = partitions ? partitions : 1;
        Order order = random_mixture(trial, 1 + (int)(trial % 10), partitions);
        uint64_t drawn[MAX_SOURCES][16] = {0};
        int reader[MAX_SOURCES][16] = {0};
        for (uint64_t position = 0; position < 1500; position++) {
            SampleKey key = order_at(&order, position);
            int source = (int)(key.id / SPAN);
            uint64_t own_position = mixture_next_position(&order, source, position);
            int own_partition = (int)(own_position % stride), partition = 1 + (int)(position % stride);
            assert_int_equal(own_position / stride, drawn[source][own_partition]++);
            assert_true(!reader[source][own_partition] || reader[source][own_partition] == partition);
            reader[source][own_partition] = partition;
            Order own = mixture_order_of(&order, source);
            assert_int_equal(order_at(&own, own_position).id, key.id % SPAN);
            assert_int_equal(order_substitute(&order, position, (int)(position % 30)).id / SPAN, source);
            if (position % 50 == 0)
                assert_int_equal(mixture_find_position(&order, source, own_position), position);
        }
    }
}

RUN_TESTS(cmocka_unit_test(its_name_has_all_that_decides_it), cmocka_unit_test(version_1_never_changes),
          cmocka_unit_test(each_split_misses_a_share_by_less_than_a_row),
          cmocka_unit_test(partitions_keep_the_shares_alone_and_together),
          cmocka_unit_test(each_source_goes_through_its_own_order_without_a_gap))
