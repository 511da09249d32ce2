#include <errno.h>
#include <stdlib.h>
#include <time.h>

#include "base/log.h"
#include "infeed/schedule.h"

#define HEADROOM_PER_THREAD (32 * MIB)

// A stream that is pinned for longer than this after it was closed has leaked.
enum { UNPIN_SECONDS = 10 };

int64_t pool_headroom(const PoolOptions *options) {
    return min64(options->memory_limit / 4, options->threads * HEADROOM_PER_THREAD);
}

static bool choose_io(IoMethod *method, Error *error) {
    if (*method == IO_PREAD)
        return true;
    bool works = reader_probe_uring(error);
    if (!works && *method == IO_URING)
        return false;
    if (!works)
        log_info("%s; reading with pread", error->message);
    *method = works ? IO_URING : IO_PREAD;
    return true;
}

// Gives the workers the allowed CPUs in turn.
static bool pin_threads(Pool *pool, Error *error) {
    cpu_set_t allowed, one;
    int status = pthread_getaffinity_np(pthread_self(), sizeof allowed, &allowed);
    for (int i = 0, cpu = 0; status == 0 && i < pool->thread_count; cpu = (cpu + 1) % CPU_SETSIZE) {
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        if (CPU_ISSET(cpu, &allowed))
            status = pthread_setaffinity_np(pool->threads[i++], sizeof one, &one);
    }
    errno = status;
    return status == 0 || REFUSE(error, "cannot pin the workers: %m");
}

static bool start_threads(Pool *pool, Error *error) {
    pool->threads = calloc(pool->options.threads, sizeof(pthread_t));
    if (!pool->threads)
        return FAIL_NO_MEMORY(error);
    for (; pool->thread_count < pool->options.threads; pool->thread_count++) {
        errno = pthread_create(&pool->threads[pool->thread_count], NULL, worker_run, pool);
        if (errno)
            return FAIL(error, ERROR_MEMORY, "cannot start worker %d of %d: %m", pool->thread_count + 1,
                        pool->options.threads);
        pthread_setname_np(pool->threads[pool->thread_count], "worker");
    }
    return true;
}

Pool *pool_create(const PoolOptions *options, Error *error) {
    Pool *pool = malloc(sizeof *pool);
    if (!pool) {
        error_no_memory(error);
        return NULL;
    }
    *pool = (Pool){.options = *options,
                   .budget = {options->memory_limit, pool_headroom(options)},
                   .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                   .has_work = PTHREAD_COND_INITIALIZER,
                   .has_batch = PTHREAD_COND_INITIALIZER};
    list_init(&pool->runnable);
    if (choose_io(&pool->options.io, error) && start_threads(pool, error) &&
        (!options->pin_threads || pin_threads(pool, error)))
        return pool;
    pool_destroy(pool);
    return NULL;
}

static void await_streams(Pool *pool) {
    struct timespec deadline = {time(NULL) + UNPIN_SECONDS};
    pthread_mutex_lock(&pool->lock);
    while (pool->stream_count > 0 && pthread_cond_timedwait(&pool->has_work, &pool->lock, &deadline) == 0)
        continue;
    pthread_mutex_unlock(&pool->lock);
}

void pool_destroy(Pool *pool) {
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->is_stopping = true;
    pthread_cond_broadcast(&pool->has_work);
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    await_streams(pool);
    assert(pool->stream_count == 0 && budget_used(&pool->budget) == 0);
    free(pool->threads);
    free(pool);
}

const Budget *pool_budget(const Pool *pool) {
    return &pool->budget;
}

const PoolOptions *pool_options(const Pool *pool) {
    return &pool->options;
}
