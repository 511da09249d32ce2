// A worker reads and decodes its own rows, so reading scales with the workers. It reads ahead only while
// storage is slow: rows that one worker hoards are rows that others cannot take.
#include "base/clock.h"
#include "infeed/schedule.h"

enum { MOST_JOBS = 16 };
#define MOST_READ_AHEAD (4 * MIB)
// A worker that waits for storage looks for other work this often.
#define POLL_NS (2 * NS_PER_MS)

typedef struct {
    Task task; // has no stream while the job is free
    RowTask row;
    Outcome outcome;
    int64_t started_ns;
} Job;

typedef struct {
    Pool *pool;
    Reader reader;
    Scratch scratch;
    Job jobs[MOST_JOBS];
    int job_count;
    int64_t read_ahead_bytes;
    bool storage_is_slow;
} Worker;

static void clear(Outcome *outcome) {
    outcome->error.kind = outcome->warning.kind = ERROR_NONE;
    outcome->stats = (Stats){0};
}

static void free_memory(Worker *worker) {
    scratch_destroy(&worker->scratch);
    for (int i = 0; i < MOST_JOBS; i++)
        scratch_destroy(&worker->jobs[i].row.record_memory);
}

// Sleeps only if no read is under way.
static bool claim(Worker *worker, Task *task) {
    Pool *pool = worker->pool;
    bool found;
    pthread_mutex_lock(&pool->lock);
    while (!(found = schedule_claim(pool, task)) && worker->job_count == 0 && !pool->is_stopping) {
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
    while (job->task.stream)
        job++;
    clear(&job->outcome);
    int64_t piece = task->number - task->stream->plan.rows;
    if (piece >= 0) {
        batch_lay_out(&task->slot->target, piece, &worker->scratch, &job->outcome);
        schedule_finish(task, &job->outcome);
        return;
    }
    Stopwatch stopwatch = stopwatch_start();
    job->task = *task;
    job->row.row = task->number;
    job->started_ns = stopwatch.wall_ns;
    batch_start_row(&task->slot->target, &job->row, &worker->reader, &job->outcome);
    reader_poll(&worker->reader, 0);
    charge_reading(job, stopwatch);
    worker->job_count++;
    worker->read_ahead_bytes += record_bytes(&job->row.record);
    worker->storage_is_slow = record_is_pending(&job->row.record);
}

static void finish(Worker *worker, Job *job) {
    worker->job_count--;
    worker->read_ahead_bytes -= record_bytes(&job->row.record);
    batch_finish_row(&job->task.slot->target, &job->row, &worker->scratch, &job->outcome);
    schedule_finish(&job->task, &job->outcome);
    job->task.stream = NULL;
}

static Job *oldest_job(Worker *worker, bool pending) {
    Job *oldest = NULL;
    for (Job *job = worker->jobs; job < worker->jobs + MOST_JOBS; job++)
        if (job->task.stream && record_is_pending(&job->row.record) == pending &&
            (!oldest || job->started_ns < oldest->started_ns))
            oldest = job;
    return oldest;
}

// A store may be tried for minutes, which a stream that has been closed must not wait for.
static void abandon_unwanted(Worker *worker) {
    for (Job *job = worker->jobs; job < worker->jobs + MOST_JOBS; job++)
        for (int i = 0; job->task.stream && job->task.stream->is_closed && i < job->row.record.part_count;
             i++)
            reader_abandon(&job->row.record.parts[i]);
}

static bool may_read_ahead(const Worker *worker) {
    const Pool *pool = worker->pool;
    return worker->job_count < MOST_JOBS &&
           worker->read_ahead_bytes <=
               min64(MOST_READ_AHEAD, pool->budget.headroom / 4 / pool->options.threads);
}

void *worker_run(void *pool) {
    Worker worker = {.pool = pool, .scratch.budget = &((Pool *)pool)->budget};
    for (int i = 0; i < MOST_JOBS; i++)
        worker.jobs[i].row.record_memory = worker.scratch;
    reader_init(&worker.reader, worker.pool->options.io, MOST_JOBS * RECORD_MAX_PARTS);
    for (;;) {
        Job *ready = oldest_job(&worker, false);
        Task task;
        if ((!ready || worker.storage_is_slow) && may_read_ahead(&worker) && claim(&worker, &task)) {
            start(&worker, &task);
        } else if (ready) {
            finish(&worker, ready);
        } else if (worker.job_count > 0) {
            Job *awaited = oldest_job(&worker, true);
            Stopwatch stopwatch = stopwatch_start();
            reader_poll(&worker.reader, POLL_NS);
            charge_reading(awaited, stopwatch);
            abandon_unwanted(&worker);
        } else {
            break;
        }
    }
    reader_destroy(&worker.reader);
    free_memory(&worker);
    return NULL;
}
