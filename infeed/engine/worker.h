// A worker thread and the rows that it has begun, as the watchdog sees them.
#pragma once

#include "infeed/engine/schedule.h"

enum { MAX_JOBS = 16 };

typedef struct {
    bool is_used;
    Task task; // has no stream once the row is no longer wanted from this worker
    const Pipeline *pipeline;
    RowTask row;
    Outcome outcome;
    int64_t started_ns;
    int waited_ticks; // how often the watchdog has found it waiting for storage
} Job;

typedef struct {
    Pool *pool;
    pthread_t thread;

    // Under the pool's lock.
    List in_workers;
    bool is_replaced; // it takes no more tasks, and ends when its rows have
    bool has_ended;
    StalledReads stalled;

    // Under the reader's lock.
    Reader reader;
    Scratch scratch;
    Job jobs[MAX_JOBS];
    Job *starting, *finishing;
    int job_count;
    int64_t read_ahead_bytes;
    bool storage_is_slow;
    uint64_t watched_call; // the reader's `call_count` at the last tick
} Worker;

// Under the pool's lock. Returns NULL, with errno set, if there is no thread to be had.
Worker *worker_start(Pool *pool);

// Under the reader's lock only. The job lets go of its stream, and keeps just the pipeline for its reads.
void worker_drop_row(Job *job);
