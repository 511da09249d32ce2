// What streams and workers share. One lock guards it all, and is held only to hand tasks out and take them
// back.
#pragma once

#include <pthread.h>

#include "base/list.h"
#include "base/mapping.h"
#include "infeed/engine/batch.h"
#include "infeed/engine/prefetch.h"
#include "infeed/engine/types.h"

struct Pool {
    PoolOptions options;
    Budget budget;
    pthread_t watchdog;
    bool has_watchdog;

    pthread_mutex_t lock;
    pthread_cond_t has_work, has_batch, has_ended;
    List workers;
    List replaced;       // the StalledReads of workers that the watchdog has replaced
    List runnable;       // streams that may have a task
    int64_t fair_ns;     // the CPU time of the stream that ran last
    int turn_tasks_left; // for the first of `runnable`, before all are compared again
    int stream_count;
    bool is_stopping;
};

// One worker's, as the watchdog last saw them.
typedef struct {
    List in_replaced;
    const Source *source; // only for comparing; NULL if no read is stalled
    Text pipeline;
    Stall stall;
} StalledReads;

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
    RefCount refcount; // the owner, running tasks and pins
    StreamOptions options;
    Plan plan;
    Footprint footprint;
    Mapping slot_memory, staging_memory;
    bool *valid;
    Group *groups;

    List in_runnable;
    atomic_bool is_closed;
    uint64_t asked[STREAM_MAX_UNANSWERED];
    int first_asked, asked_count;
    Prefetcher prefetch;
    int prefetched_count; // of the asked steps, including one that is under way
    bool is_prefetching;  // that thread alone may use `prefetch`
    Slot *slots;
    List started;  // slots being filled or ready, oldest first
    List returned; // rows that were claimed, and must be claimed again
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

typedef struct {
    List in_returned;
    Task task;
} ReturnedTask;

static inline bool stream_is_idle(const Stream *stream) {
    return stream->free_staging_count == stream->footprint.staging_count;
}

// Under the lock: starts asked steps in free slots, and wakes workers. Lets go of the lock while it queues
// their fetches, so the caller must keep the stream alive.
void schedule_steps(Stream *stream);

// Under the lock: takes a task. Turns go to the stream that has had the least CPU time.
bool schedule_claim(Pool *pool, Task *task);

// Takes the lock itself.
void schedule_finish(const Task *task, const Outcome *outcome);

// Takes the lock itself. Has another worker make the row; the caller still holds its reference to the stream.
// False if there is no memory for that.
bool schedule_return(const Task *task);
