#include "infeed/engine/stream.h"

#include <pthread.h>
#include <unistd.h>

#include "tests/unit/unit.h"

typedef struct {
    Arena arena;
    RefCount owner;
    Pipeline pipeline;
    Pool *pool;
} Fixture;

static void set_up(Fixture *fixture, int64_t memory_limit) {
    *fixture = (Fixture){.owner.references = 1};
    Problems problems = {.arena = &fixture->arena};
    Value *root = parse_yaml("p: {source: {format: synthetic, count: 100, size: 128}, batch_size: 16,\n"
                             "    fields: {label: , image: {transforms: [{cast: float32}]}}}",
                             &problems);
    Error error;
    kernels_select(CPU_AUTO);
    assert_true(pipeline_load(&fixture->pipeline, &root->items[0],
                              &(Environment){.memory_limit = memory_limit}, &problems));
    fixture->pipeline.owner = &fixture->owner;
    fixture->pool = pool_create(&(PoolOptions){3, IO_PREAD, memory_limit}, &error);
}

// Destroying the pool asserts that every buffer is back.
static void tear_down(Fixture *fixture) {
    pool_destroy(fixture->pool);
    assert_int_equal(fixture->owner.references, 1);
    arena_destroy(&fixture->arena);
}

static Stream *open_stream(Fixture *fixture, int slots, Error *error) {
    return stream_open(fixture->pool, &fixture->pipeline,
                       &(StreamOptions){plan_default_request(&fixture->pipeline), .slot_count = slots},
                       error);
}

static int64_t first_label(const Batch *batch) {
    return (int64_t)load_le64(batch->data);
}

TEST(steps_come_as_asked_and_stop_while_slots_are_held) {
    Fixture fixture;
    Error error;
    set_up(&fixture, GIB);
    Stream *stream = open_stream(&fixture, 2, &error);
    const Batch *first, *second, *third;
    assert_true(stream_ask(stream, 5, &error) && stream_ask(stream, 0, &error) &&
                stream_ask(stream, 6, &error));
    assert_false(stream_ask(stream, 7, &error));
    assert_int_equal(stream_next(stream, true, &first, &error), NEXT_READY);
    assert_int_equal(stream_next(stream, true, &second, &error), NEXT_READY);
    assert_int_equal(stream_next(stream, true, &third, &error), NEXT_IDLE);
    assert_int_equal(first_label(first), 80);
    assert_true(stream_release(stream, first->slot));
    assert_int_equal(stream_next(stream, true, &third, &error), NEXT_READY);
    assert_int_equal(first_label(third), 96);
    assert_int_equal(first_label(second), 0);
    assert_int_equal(stream_stats(stream).samples, 36);
    stream_close(stream);
    tear_down(&fixture);
}

TEST(a_stream_can_close_in_the_middle_of_its_work) {
    Fixture fixture;
    Error error;
    set_up(&fixture, GIB);
    for (int i = 0; i < 50; i++) {
        Stream *stream = open_stream(&fixture, 0, &error);
        for (int step = 0; step < i % 7; step++)
            assert_true(stream_ask(stream, step, &error));
        stream_close(stream);
    }
    tear_down(&fixture);
}

TEST(many_streams_all_get_turns_while_others_close) {
    enum { STREAMS = 16 };
    Fixture fixture;
    Error error;
    Stream *streams[STREAMS];
    set_up(&fixture, GIB);
    for (int i = 0; i < STREAMS; i++)
        streams[i] = open_stream(&fixture, 2, &error);
    for (int i = 0; i < STREAMS; i++)
        assert_true(stream_ask(streams[i], i % 6, &error) && stream_ask(streams[i], 0, &error));
    for (int i = STREAMS - 1; i >= 0; i--) {
        const Batch *batch;
        if (i % 2 == 0) {
            assert_int_equal(stream_next(streams[i], true, &batch, &error), NEXT_READY);
            assert_int_equal(first_label(batch), i % 6 * 16);
        }
        stream_close(streams[i]);
    }
    tear_down(&fixture);
}

static void *unpin_late(void *stream) {
    usleep(50000);
    stream_unpin(stream);
    return NULL;
}

TEST(the_pool_outlives_a_stream_that_another_thread_still_pins) {
    Fixture fixture;
    Error error;
    set_up(&fixture, GIB);
    Stream *stream = open_stream(&fixture, 0, &error);
    stream_pin(stream);
    stream_close(stream);
    pthread_t sender;
    assert_int_equal(pthread_create(&sender, NULL, unpin_late, stream), 0);
    tear_down(&fixture);
    pthread_join(sender, NULL);
}

TEST(short_memory_gives_fewer_slots_and_then_a_refusal) {
    Fixture fixture;
    Error error;
    set_up(&fixture, 12 * MIB);
    Stream *stream = open_stream(&fixture, 0, &error);
    assert_int_equal(stream_memory(stream)->slot_count, 2);
    assert_null(open_stream(&fixture, 0, &error));
    assert_contains(error.message, "memory_limit of 12.0 MiB");
    stream_close(stream);
    tear_down(&fixture);
}

RUN_TESTS(cmocka_unit_test(steps_come_as_asked_and_stop_while_slots_are_held),
          cmocka_unit_test(a_stream_can_close_in_the_middle_of_its_work),
          cmocka_unit_test(many_streams_all_get_turns_while_others_close),
          cmocka_unit_test(the_pool_outlives_a_stream_that_another_thread_still_pins),
          cmocka_unit_test(short_memory_gives_fewer_slots_and_then_a_refusal))
