// What streams and workers share. One lock guards it all, and is held only to hand tasks out, take them
// back and queue fetches.
#pragma once

#include <pthread.h>

#include "base/list.h"
#include "infeed/batch.h"
#include "infeed/mapping.h"
#include "infeed/prefetch.h"
#include "infeed/stream.h"

struct Pool {
    PoolOptions options;
    Budget budget;
    pthread_t *threads;
    int thread_count;

    pthread_mutex_t lock;
    pthread_cond_t has_work, has_batch;
    List runnable;   // streams that may have a task
    int64_t fair_ns; // the CPU time of the stream that ran last
    int stream_count;
    bool is_stopping;
};

// Tasks are numbered: first the rows, then the pieces.
typedef struct {
    SlotState state;
    List in_order;
    BatchTarget target;
    Batch batch;
    int64_t claimed, finished;
    int64_t started_ns;
    Error error;
    int64_t failed_task;
} Slot;

struct Stream {
    Pool *pool;
    Shared shared; // the owner, running tasks and pins
    StreamOptions options;
    Plan plan;
    Footprint footprint;
    Mapping slot_memory, staging_memory;
    bool *valid;
    Pair *pairs;

    List in_runnable;
    atomic_bool is_closed;
    uint64_t asked[STREAM_MAX_UNANSWERED];
    int first_asked, asked_count;
    Prefetcher prefetch;
    int prefetched_count; // of the asked steps
    Slot *slots;
    List started; // slots being filled or ready, oldest first
    uint8_t *free_staging[STREAM_MAX_SLOTS];
    int free_staging_count; // all are free while no batch is in the making
    int64_t idle_since_ns;
    int64_t fair_ns;
    Stats stats;
};

typedef struct {
    Stream *stream;
    Slot *slot;
    int64_t number;
    bool leaves_more; // for another worker
} Task;

static inline bool stream_is_idle(const Stream *stream) {
    return stream->free_staging_count == stream->footprint.staging_count;
}

// Under the lock: starts asked steps in free slots, and wakes workers.
void schedule_steps(Stream *stream);

// Under the lock: takes a task from the stream that has had the least CPU time.
bool schedule_claim(Pool *pool, Task *task);

// Takes the lock itself.
void schedule_finish(const Task *task, const Outcome *outcome);

// A worker thread's body.
void *worker_run(void *pool);
