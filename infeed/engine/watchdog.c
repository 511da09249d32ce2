#include "infeed/engine/watchdog.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "infeed/engine/worker.h"

// Waits are counted in ticks rather than timed, so a process that was frozen finds nothing stalled.
#define TICK_NS (100 * NS_PER_MS)
enum { STALL_TICKS = 5, STOP_TICKS = 10, WARNING_TICKS = 100 };

// The job for which the worker is in a call, if it is for one.
static Job *calling_job(Worker *worker) {
    for (Job *job = worker->jobs; job < worker->jobs + MAX_JOBS; job++)
        for (int i = 0; job->is_used && i < job->row.record.part_count; i++)
            if (&job->row.record.parts[i] == worker->reader.calling)
                return job;
    return worker->finishing ? worker->finishing : worker->starting;
}

static const char *awaited_path(const Worker *worker, const Record *record) {
    const Read *awaited = record->parts;
    for (const Read *part = record->parts; part < record->parts + record->part_count; part++)
        if (part == worker->reader.calling || (part->is_pending && awaited != worker->reader.calling))
            awaited = part;
    return record->part_count ? awaited->file->path : "";
}

// `blocking` is the job whose call has lasted since the last tick, and keeps the others from being looked at.
static const Job *count_waits(Worker *worker, const Job *blocking, Stall *stall) {
    const Job *longest = NULL;
    for (Job *job = worker->jobs; job < worker->jobs + MAX_JOBS; job++) {
        if (!job->is_used || (blocking ? job != blocking : !record_is_pending(&job->row.record)))
            continue;
        if (++job->waited_ticks < STALL_TICKS)
            continue;
        stall->reads++;
        if (!longest || job->waited_ticks > longest->waited_ticks)
            longest = job;
    }
    if (longest) {
        stall->bytes = worker->read_ahead_bytes + (longest == worker->starting || longest == worker->finishing
                                                       ? record_bytes(&longest->row.record)
                                                       : 0);
        stall->longest_ns = clock_now() - longest->started_ns;
        text_append(&stall->path, "%s", awaited_path(worker, &longest->row.record));
    }
    return longest;
}

// Other workers make the rows that lie behind a blocked call, and a closed stream gets its memory back.
static void free_rows(Worker *worker, const Job *blocking) {
    for (Job *job = worker->jobs; job < worker->jobs + MAX_JOBS; job++)
        if (job->task.stream && job != worker->finishing &&
            (job->task.stream->is_closed || (job != blocking && schedule_return(&job->task))))
            worker_drop_row(job);
}

static void replace(Worker *worker) {
    Worker *next = worker_start(worker->pool);
    cpu_set_t cpus;
    if (!next) // the next tick tries again
        return;
    if (worker->pool->options.pin_threads && pthread_getaffinity_np(worker->thread, sizeof cpus, &cpus) == 0)
        pthread_setaffinity_np(next->thread, sizeof cpus, &cpus);
    worker->is_replaced = true;
    list_append(&worker->pool->replaced, &worker->stalled.in_replaced);
}

// With the reader's lock, so the worker is in a call and touches nothing.
static void inspect(Worker *worker) {
    Pool *pool = worker->pool;
    const Job *blocking = worker->watched_call == worker->reader.call_count ? calling_job(worker) : NULL;
    worker->watched_call = worker->reader.call_count;
    Stall stall = {0};
    const Job *longest = count_waits(worker, blocking, &stall);
    if (longest && longest->waited_ticks == WARNING_TICKS)
        log_warning("pipeline %s: a read of %s has not ended after %s", longest->pipeline->name,
                    stall.path.chars, text_duration(clock_seconds(stall.longest_ns)).chars);
    if (longest && blocking)
        free_rows(worker, blocking);
    if (!longest && !worker->stalled.source)
        return;
    pthread_mutex_lock(&pool->lock);
    if (longest && !worker->is_replaced && !pool->is_stopping)
        replace(worker);
    const Source *source = longest ? longest->pipeline->source : NULL;
    if (source != worker->stalled.source || stall.bytes < worker->stalled.stall.bytes)
        pthread_cond_signal(&pool->has_work);
    worker->stalled.source = source;
    worker->stalled.stall = stall;
    worker->stalled.pipeline = (Text){0};
    text_append(&worker->stalled.pipeline, "%s", longest ? longest->pipeline->name : "");
    pthread_mutex_unlock(&pool->lock);
}

// Returns whether every worker that is left is stalled.
static bool join_ended(Pool *pool) {
    bool all_stalled = true;
    LIST_EACH (node, &pool->workers) {
        Worker *worker = CONTAINER_OF(node, Worker, in_workers);
        all_stalled = all_stalled && (worker->has_ended || worker->stalled.source);
        if (worker->has_ended) {
            list_remove(node);
            pthread_join(worker->thread, NULL);
            free(worker);
        }
    }
    return all_stalled;
}

// Without the pool's lock, since only this thread changes the list.
static void inspect_all(Pool *pool) {
    LIST_EACH (node, &pool->workers) {
        Worker *worker = CONTAINER_OF(node, Worker, in_workers);
        if (pthread_mutex_trylock(&worker->reader.lock) == 0) {
            inspect(worker);
            pthread_mutex_unlock(&worker->reader.lock);
        }
    }
}

void *watchdog_run(void *argument) {
    Pool *pool = argument;
    int64_t next_ns = clock_now() + TICK_NS;
    int stop_ticks = 0;
    pthread_mutex_lock(&pool->lock);
    while (!(join_ended(pool) && pool->is_stopping &&
             (list_is_empty(&pool->workers) || stop_ticks >= STOP_TICKS))) {
        struct timespec next = {next_ns / NS_PER_SECOND, next_ns % NS_PER_SECOND};
        if (pthread_cond_clockwait(&pool->has_ended, &pool->lock, CLOCK_MONOTONIC, &next) != ETIMEDOUT)
            continue;
        stop_ticks += pool->is_stopping;
        pthread_mutex_unlock(&pool->lock);
        inspect_all(pool);
        next_ns = clock_now() + TICK_NS;
        pthread_mutex_lock(&pool->lock);
        // Rows may have been held back for a Python call of a thread that claims no task afterwards.
        if (!list_is_empty(&pool->runnable))
            pthread_cond_signal(&pool->has_work);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}
