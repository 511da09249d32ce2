// How long the scheduler's lock is held for each sample. It is linked with pthread's calls wrapped, and
// counts the holder's CPU time, so that being preempted adds nothing.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "config/yaml.h"
#include "infeed/engine/schedule.h"
#include "infeed/engine/stream.h"

enum { ROWS = 128, BATCHES = 768, RUNS = 3, MAX_STREAMS = 256, STEPS_AHEAD = 4 };

static _Atomic(pthread_mutex_t *) watched;
static _Atomic int64_t held_ns;
static _Thread_local int64_t since_ns;

// Reading this clock is a system call, so it is read twice to leave its own cost out. The first call after a
// sleep is slower than the rest, and would leave out too much.
static void begin_holding(const pthread_mutex_t *mutex) {
    if (mutex == watched) {
        clock_thread_cpu();
        int64_t first = clock_thread_cpu();
        since_ns = 2 * clock_thread_cpu() - first;
    }
}

static void end_holding(const pthread_mutex_t *mutex) {
    if (mutex == watched && since_ns) {
        held_ns += clock_thread_cpu() - since_ns;
        since_ns = 0;
    }
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names
int __real_pthread_mutex_lock(pthread_mutex_t *mutex), __wrap_pthread_mutex_lock(pthread_mutex_t *mutex);
int __real_pthread_mutex_unlock(pthread_mutex_t *mutex), __wrap_pthread_mutex_unlock(pthread_mutex_t *mutex);
int __real_pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex);
int __wrap_pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex);

int __wrap_pthread_mutex_lock(pthread_mutex_t *mutex) {
    int status = __real_pthread_mutex_lock(mutex);
    begin_holding(mutex);
    return status;
}

int __wrap_pthread_mutex_unlock(pthread_mutex_t *mutex) {
    end_holding(mutex);
    return __real_pthread_mutex_unlock(mutex);
}

int __wrap_pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex) {
    end_holding(mutex);
    int status = __real_pthread_cond_wait(condition, mutex);
    begin_holding(mutex);
    return status;
}
// NOLINTEND(bugprone-reserved-identifier)

static void require(bool ok, const Error *error) {
    if (!ok) {
        fprintf(stderr, "lock: %s\n", error->message);
        exit(EXIT_FAILURE);
    }
}

// As the daemon wakes its loop.
static void notify(void *event) {
    eventfd_write(*(int *)event, 1);
}

static int64_t held_ns_per_sample(const Pipeline *pipeline, int threads, int stream_count) {
    Error error;
    Stream *streams[MAX_STREAMS];
    int event = eventfd(0, 0), steps = max64(BATCHES / stream_count, STEPS_AHEAD),
        left = steps * stream_count;
    Pool *pool = pool_create(&(PoolOptions){threads, IO_PREAD, 16 * GIB}, &error);
    require(pool, &error);
    StreamOptions options = {plan_default_request(pipeline), .notify = notify, .context = &event};
    for (int i = 0; i < stream_count; i++)
        require((streams[i] = stream_open(pool, pipeline, &options, &error)), &error);
    held_ns = 0;
    watched = &pool->lock;
    for (int step = 0; step < STEPS_AHEAD; step++)
        for (int i = 0; i < stream_count; i++)
            require(stream_ask(streams[i], step, &error), &error);
    for (eventfd_t count; left > 0 && eventfd_read(event, &count) == 0;) {
        for (int i = 0; i < stream_count; i++) {
            const Batch *batch;
            NextStatus status;
            for (; (status = stream_next(streams[i], false, &batch, &error)) == NEXT_READY; left--) {
                uint64_t next = batch->step + STEPS_AHEAD;
                stream_release(streams[i], batch->slot);
                require(next >= (uint64_t)steps || stream_ask(streams[i], next, &error), &error);
            }
            require(status != NEXT_FAILED, &error);
        }
    }
    watched = NULL;
    for (int i = 0; i < stream_count; i++)
        stream_close(streams[i]);
    pool_destroy(pool);
    close(event);
    return held_ns / ((int64_t)steps * stream_count * ROWS);
}

static int compare(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

int main(void) {
    Arena arena = {0};
    Problems problems = {.arena = &arena};
    RefCount owner = {.references = 1};
    Pipeline pipeline;
    static const char text[] = "p: {source: {format: synthetic, count: 1000000, size: 8}, batch_size: 128,\n"
                               "    fields: {label: , image: {transforms: [{cast: bfloat16}]}}}";
    Value *root = yaml_read((Bytes){(const uint8_t *)text, strlen(text)},
                            (ConfigLocation){"lock", NULL, 1, 1}, &problems);
    kernels_select(CPU_AUTO);
    if (!pipeline_load(&pipeline, &root->items[0], &(Environment){.memory_limit = GIB}, &problems))
        return EXIT_FAILURE;
    pipeline.owner = &owner;
    static const int cases[][2] = {{2, 1}, {240, 1}, {240, 8}, {2, 64}, {240, 64}, {240, MAX_STREAMS}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        int64_t runs[RUNS];
        for (int run = 0; run < RUNS; run++)
            runs[run] = held_ns_per_sample(&pipeline, cases[i][0], cases[i][1]);
        qsort(runs, RUNS, sizeof *runs, compare);
        printf("%d threads, %s: the lock is held for %" PRId64 " ns a sample (%" PRId64 " to %" PRId64 ")\n",
               cases[i][0], text_count(cases[i][1], "stream").chars, runs[RUNS / 2], runs[0], runs[RUNS - 1]);
    }
    arena_destroy(&arena);
    return EXIT_SUCCESS;
}
