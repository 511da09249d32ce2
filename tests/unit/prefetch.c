#include "infeed/engine/schedule.h"
#include "infeed/engine/stream.h"
#include "tests/unit/unit.h"

enum { ROWS = 16, STEPS = 3, PATIENCE_S = 10 };

static Stream *stream;
static uint64_t expected_end;

// Stands for a slow store's queue, and does what other threads may do in the meantime.
static void expect(const Source *source, uint64_t first, uint64_t count) {
    assert_in_range(first + count, 1, source->sample_count);
    struct timespec deadline = {.tv_sec = time(NULL) + PATIENCE_S};
    assert_int_equal(pthread_mutex_timedlock(&stream->pool->lock, &deadline), 0);
    pthread_mutex_unlock(&stream->pool->lock);
    assert_int_equal(first, expected_end);
    expected_end = first + count;
    if (first > 0)
        return;
    Error error;
    const Batch *batch;
    for (uint64_t step = 1; step < STEPS; step++)
        assert_true(stream_ask(stream, step, &error));
    int64_t slots[SLOT_STATE_COUNT] = {0};
    stream_count_slots(stream, slots);
    assert_int_equal(slots[SLOT_FREE], STEPS);
    assert_int_equal(stream_next(stream, false, &batch, &error), NEXT_WORKING);
}

TEST(fetches_are_queued_outside_the_lock_and_before_their_step_starts) {
    Arena arena = {0};
    Problems problems = {.arena = &arena};
    Value *root =
        parse_yaml("p: {source: {format: synthetic}, batch_size: 16, fields: {label: }}", &problems);
    Pipeline pipeline;
    Error error;
    kernels_select(CPU_AUTO);
    assert_true(pipeline_load(&pipeline, &root->items[0], &(Environment){.memory_limit = GIB}, &problems));
    RefCount owner = {.references = 1};
    pipeline.owner = &owner;
    SourceKind remote_kind = *pipeline.source->kind;
    remote_kind.expect = expect;
    pipeline.source->kind = &remote_kind;
    pipeline.source->is_remote = true;
    Pool *pool = pool_create(&(PoolOptions){2, IO_PREAD, GIB}, &error);
    stream = stream_open(pool, &pipeline,
                         &(StreamOptions){plan_default_request(&pipeline), .slot_count = STEPS}, &error);

    assert_true(stream_ask(stream, 0, &error));
    assert_int_equal(expected_end, STEPS * ROWS);
    const Batch *batch;
    for (uint64_t step = 0; step < STEPS; step++) {
        assert_int_equal(stream_next(stream, true, &batch, &error), NEXT_READY);
        assert_int_equal(load_le64(batch->data), step * ROWS);
    }
    assert_int_equal(stream_next(stream, true, &batch, &error), NEXT_IDLE);

    stream_close(stream);
    pool_destroy(pool);
    pipeline_close(&pipeline);
    arena_destroy(&arena);
}

RUN_TESTS(cmocka_unit_test(fetches_are_queued_outside_the_lock_and_before_their_step_starts))
