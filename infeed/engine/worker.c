// A worker reads and decodes its own rows, so reading scales with the workers. It reads ahead only while
// storage is slow: rows that one worker hoards are rows that others cannot take.
#include "infeed/engine/worker.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"

#define MAX_READ_AHEAD (4 * MIB)
// A worker that waits for storage looks for other work this often.
#define POLL_NS (2 * NS_PER_MS)

static void clear(Outcome *outcome) {
    outcome->error.kind = outcome->warning.kind = ERROR_NONE;
    outcome->stats = (Stats){0};
}

static void free_memory(Worker *worker) {
    scratch_destroy(&worker->scratch);
    for (int i = 0; i < MAX_JOBS; i++)
        scratch_destroy(&worker->jobs[i].row.record_memory);
}

// Sleeps only if no read is under way.
static bool claim(Worker *worker, Task *task) {
    Pool *pool = worker->pool;
    bool found = false;
    *task = (Task){0};
    pthread_mutex_lock(&pool->lock);
    while (!worker->is_replaced && !(found = schedule_claim(pool, task)) && worker->job_count == 0 &&
           !pool->is_stopping) {
        if (pool->stream_count == 0)
            free_memory(worker);
        pthread_cond_wait(&pool->has_work, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    if (task->leaves_more) // outside the lock, or the next worker would wake only to wait for it
        pthread_cond_signal(&pool->has_work);
    return found;
}

// What a stretch of reading cost: the CPU's part is the read stage, and the rest is waiting.
typedef struct {
    int64_t wall_ns, cpu_ns;
} Stopwatch;

static Stopwatch stopwatch_start(void) {
    return (Stopwatch){clock_now(), clock_thread_cpu()};
}

static void charge_reading(Job *job, Stopwatch start) {
    int64_t cpu_ns = clock_thread_cpu() - start.cpu_ns, now = clock_now();
    job->outcome.stats.stage_ns[STAGE_READ] += cpu_ns;
    job->outcome.stats.read_wait_ns += max64(now - start.wall_ns - cpu_ns, 0);
    job->outcome.stats.read_ns = now - job->started_ns;
}

static void start(Worker *worker, const Task *task) {
    Job *job = worker->jobs;
    while (job->is_used)
        job++;
    clear(&job->outcome);
    int64_t piece = task->number - task->stream->plan.rows;
    if (piece >= 0) {
        batch_lay_out(&task->slot->target, piece, &worker->scratch, &job->outcome);
        schedule_finish(task, &job->outcome);
        return;
    }
    Stopwatch stopwatch = stopwatch_start();
    job->is_used = true;
    job->task = *task;
    job->pipeline = task->stream->plan.pipeline;
    job->waited_ticks = 0;
    worker->starting = job;
    job->row.row = task->number;
    job->row.is_unwanted = &task->stream->is_closed;
    job->started_ns = stopwatch.wall_ns;
    batch_start_row(&task->slot->target, &job->row, &worker->reader, &job->outcome);
    reader_poll(&worker->reader, 0);
    worker->starting = NULL;
    charge_reading(job, stopwatch);
    worker->job_count++;
    worker->read_ahead_bytes += record_bytes(&job->row.record);
    worker->storage_is_slow = record_is_pending(&job->row.record);
}

static void finish(Worker *worker, Job *job) {
    worker->job_count--;
    worker->read_ahead_bytes -= record_bytes(&job->row.record);
    if (job->task.stream) {
        worker->finishing = job;
        batch_finish_row(&job->task.slot->target, &job->row, &worker->scratch, &job->outcome);
        worker->finishing = NULL;
        schedule_finish(&job->task, &job->outcome);
    } else {
        scratch_reset(&job->row.record_memory);
        refcount_release(job->pipeline->owner);
    }
    job->task.stream = NULL;
    job->is_used = false;
}

void worker_drop_row(Job *job) {
    refcount_retain(job->pipeline->owner);
    refcount_release(&job->task.stream->refcount);
    job->task.stream = NULL;
}

static Job *oldest_job(Worker *worker, bool pending) {
    Job *oldest = NULL;
    for (Job *job = worker->jobs; job < worker->jobs + MAX_JOBS; job++)
        if (job->is_used && record_is_pending(&job->row.record) == pending &&
            (!oldest || job->started_ns < oldest->started_ns))
            oldest = job;
    return oldest;
}

// A store may be tried for minutes, and a disk may never answer. A closed stream waits for neither.
static void abandon_unwanted(Worker *worker) {
    for (Job *job = worker->jobs; job < worker->jobs + MAX_JOBS; job++) {
        if (job->task.stream && job->task.stream->is_closed)
            worker_drop_row(job);
        for (int i = 0; job->is_used && !job->task.stream && i < job->row.record.part_count; i++)
            reader_abandon(&job->row.record.parts[i]);
    }
}

static bool may_read_ahead(const Worker *worker) {
    const Pool *pool = worker->pool;
    return worker->job_count < MAX_JOBS &&
           worker->read_ahead_bytes <=
               min64(MAX_READ_AHEAD, pool->budget.headroom / 4 / pool->options.threads);
}

static void *run(void *argument) {
    Worker *worker = argument;
    for (int i = 0; i < MAX_JOBS; i++)
        worker->jobs[i].row.record_memory = worker->scratch;
    reader_init(&worker->reader, worker->pool->options.io, MAX_JOBS * RECORD_MAX_PARTS);
    for (;;) {
        Job *ready = oldest_job(worker, false);
        Task task;
        if ((!ready || worker->storage_is_slow) && may_read_ahead(worker) && claim(worker, &task)) {
            start(worker, &task);
        } else if (ready) {
            finish(worker, ready);
        } else if (worker->job_count > 0) {
            Job *awaited = oldest_job(worker, true);
            Stopwatch stopwatch = stopwatch_start();
            reader_poll(&worker->reader, POLL_NS);
            charge_reading(awaited, stopwatch);
            abandon_unwanted(worker);
        } else {
            break;
        }
    }
    reader_destroy(&worker->reader);
    free_memory(worker);
    Pool *pool = worker->pool;
    pthread_mutex_lock(&pool->lock);
    worker->has_ended = true;
    list_remove(&worker->stalled.in_replaced);
    pthread_cond_signal(&pool->has_work); // its source may have been held back
    pthread_cond_signal(&pool->has_ended);
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

Worker *worker_start(Pool *pool) {
    Worker *worker = calloc(1, sizeof *worker);
    if (!worker)
        return NULL;
    worker->pool = pool;
    worker->scratch.budget = &pool->budget;
    pthread_mutex_init(&worker->reader.lock, NULL);
    list_init(&worker->stalled.in_replaced);
    int status = pthread_create(&worker->thread, NULL, run, worker);
    if (status) {
        free(worker);
        errno = status;
        return NULL;
    }
    pthread_setname_np(worker->thread, "worker");
    list_append(&pool->workers, &worker->in_workers);
    return worker;
}
