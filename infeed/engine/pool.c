#include "infeed/engine/pool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/log.h"
#include "infeed/engine/watchdog.h"
#include "infeed/engine/worker.h"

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
    List *node = pool->workers.next;
    for (int cpu = 0; status == 0 && node != &pool->workers; cpu = (cpu + 1) % CPU_SETSIZE) {
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        if (CPU_ISSET(cpu, &allowed)) {
            status = pthread_setaffinity_np(CONTAINER_OF(node, Worker, in_workers)->thread, sizeof one, &one);
            node = node->next;
        }
    }
    errno = status;
    return status == 0 || REFUSE(error, "cannot pin the workers: %m");
}

static bool start_workers(Pool *pool, Error *error) {
    for (int i = 0; i < pool->options.threads; i++)
        if (!worker_start(pool))
            return FAIL(error, ERROR_MEMORY, "cannot start worker %d of %d: %m", i + 1,
                        pool->options.threads);
    return !pool->options.pin_threads || pin_threads(pool, error);
}

static bool start_threads(Pool *pool, Error *error) {
    pthread_mutex_lock(&pool->lock);
    bool ok = start_workers(pool, error);
    pthread_mutex_unlock(&pool->lock);
    if (!ok)
        return false;
    errno = pthread_create(&pool->watchdog, NULL, watchdog_run, pool);
    if (errno)
        return FAIL(error, ERROR_MEMORY, "cannot start the workers' watchdog: %m");
    pthread_setname_np(pool->watchdog, "watchdog");
    pool->has_watchdog = true;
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
                   .has_ended = PTHREAD_COND_INITIALIZER,
                   .has_batch = PTHREAD_COND_INITIALIZER};
    list_init(&pool->runnable);
    list_init(&pool->workers);
    list_init(&pool->replaced);
    if (choose_io(&pool->options.io, error) && start_threads(pool, error))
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
    if (pool->has_watchdog)
        pthread_join(pool->watchdog, NULL);
    else
        watchdog_run(pool); // it joins the workers
    if (!list_is_empty(&pool->workers)) {
        log_warning("stopping without waiting for a read of %s, which hangs",
                    CONTAINER_OF(pool->workers.next, Worker, in_workers)->stalled.stall.path.chars);
        return;
    }
    await_streams(pool);
    assert(pool->stream_count == 0 && budget_used(&pool->budget) == 0);
    free(pool);
}

Stall pool_stall(Pool *pool, const char *pipeline) {
    Stall total = {0};
    Text name = {0};
    text_append(&name, "%s", pipeline);
    pthread_mutex_lock(&pool->lock);
    LIST_EACH (node, &pool->replaced) {
        const StalledReads *stalled = CONTAINER_OF(node, StalledReads, in_replaced);
        if (!stalled->source || strcmp(stalled->pipeline.chars, name.chars) != 0)
            continue;
        total.reads += stalled->stall.reads;
        total.bytes += stalled->stall.bytes;
        if (stalled->stall.longest_ns > total.longest_ns) {
            total.longest_ns = stalled->stall.longest_ns;
            total.path = stalled->stall.path;
        }
    }
    pthread_mutex_unlock(&pool->lock);
    return total;
}

const Budget *pool_budget(const Pool *pool) {
    return &pool->budget;
}

const PoolOptions *pool_options(const Pool *pool) {
    return &pool->options;
}
