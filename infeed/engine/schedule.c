#include "infeed/engine/schedule.h"

#include <stdlib.h>

#include "base/clock.h"
#include "infeed/python/python.h"

static void make_runnable(Stream *stream) {
    Pool *pool = stream->pool;
    if (list_is_empty(&stream->in_runnable)) {
        // Time spent idle earns no credit.
        stream->fair_ns = max64(stream->fair_ns, pool->fair_ns);
        list_append(&pool->runnable, &stream->in_runnable);
    }
    // Each worker that leaves a task wakes the next, so a small batch never wakes them all.
    pthread_cond_signal(&pool->has_work);
}

// A step waits until its fetches are queued, or each of its rows would make a request of its own.
static int startable_count(const Stream *stream) {
    return stream->prefetch.plan ? stream->prefetched_count - stream->is_prefetching : stream->asked_count;
}

static void start_steps(Stream *stream) {
    for (Slot *slot = stream->slots; slot < stream->slots + stream->footprint.slot_count; slot++) {
        if (stream->is_closed || startable_count(stream) <= 0 || stream->free_staging_count == 0)
            return;
        if (slot->state != SLOT_FREE)
            continue;
        slot->state = SLOT_FILLING;
        slot->started_ns = clock_now();
        if (stream_is_idle(stream))
            stream->stats.idle_ns += slot->started_ns - stream->idle_since_ns;
        slot->claimed = slot->finished = slot->batch.warning_count = 0;
        slot->batch.step = slot->target.step = stream->asked[stream->first_asked];
        slot->target.staging = stream->free_staging[--stream->free_staging_count];
        stream->first_asked = (stream->first_asked + 1) % STREAM_MAX_UNANSWERED;
        stream->asked_count--;
        stream->prefetched_count -= stream->prefetch.plan != NULL;
        list_append(&stream->started, &slot->in_order);
        make_runnable(stream);
    }
}

static bool has_step_to_prefetch(const Stream *stream) {
    return stream->prefetch.plan && !stream->is_closed &&
           stream->prefetched_count < min64(stream->asked_count, stream->footprint.slot_count);
}

void schedule_steps(Stream *stream) {
    start_steps(stream);
    // A thread that finds another one prefetching leaves its steps to that one.
    while (!stream->is_prefetching && has_step_to_prefetch(stream)) {
        uint64_t step =
            stream->asked[(stream->first_asked + stream->prefetched_count++) % STREAM_MAX_UNANSWERED];
        stream->is_prefetching = true;
        pthread_mutex_unlock(&stream->pool->lock);
        prefetch_step(&stream->prefetch, step);
        pthread_mutex_lock(&stream->pool->lock);
        stream->is_prefetching = false;
        start_steps(stream);
    }
}

static ReturnedTask *first_returned(Stream *stream) {
    return list_is_empty(&stream->returned) ? NULL
                                            : CONTAINER_OF(stream->returned.next, ReturnedTask, in_returned);
}

static Slot *oldest_with_task(Stream *stream) {
    const Plan *plan = &stream->plan;
    if (first_returned(stream))
        return first_returned(stream)->task.slot;
    LIST_EACH (node, &stream->started) {
        Slot *slot = CONTAINER_OF(node, Slot, in_order);
        if (slot->error.kind)
            return NULL;
        if (slot->claimed < (slot->finished < plan->rows ? plan->rows : plan->rows + plan->piece_count))
            return slot;
    }
    return NULL;
}

// Whether the source's stalled reads hold so much that it may start no more rows. A slow source always gets
// as many workers as it would have if none were replaced.
static bool is_held_back(const Pool *pool, const Source *source) {
    int64_t workers = 0, bytes = 0;
    LIST_EACH (node, &pool->replaced) {
        const StalledReads *stalled = CONTAINER_OF(node, StalledReads, in_replaced);
        if (stalled->source == source) {
            workers++;
            bytes += stalled->stall.bytes;
        }
    }
    return workers >= pool->options.threads || bytes > pool->budget.headroom / 4;
}

// A further row would only make one more thread wait, which can work for other streams instead.
static bool waits_for_python(const Stream *stream, const Slot *slot) {
    const Python *python = stream->plan.pipeline->fields.python;
    return python && slot->claimed < stream->plan.rows && python_has_queue(python);
}

// NULL if the stream has no task that may start now.
static Slot *claimable_slot(Stream *stream) {
    if (is_held_back(stream->pool, stream->plan.pipeline->source))
        return NULL;
    Slot *slot = oldest_with_task(stream);
    if (!slot)
        list_remove(&stream->in_runnable);
    return slot && waits_for_python(stream, slot) ? NULL : slot;
}

// Finding the stream that has had the least CPU time means looking at all of them. So it then keeps its turn
// for more tasks the more streams there are, which makes the cost for each task constant.
static bool start_turn(Pool *pool, Task *task) {
    int candidates = 0;
    LIST_EACH (node, &pool->runnable) {
        Stream *stream = CONTAINER_OF(node, Stream, in_runnable);
        Slot *slot = claimable_slot(stream);
        candidates += slot != NULL;
        if (slot && (!task->stream || stream->fair_ns < task->stream->fair_ns))
            *task = (Task){stream, slot, slot->claimed};
    }
    pool->turn_tasks_left = (candidates - 1) / 2;
    if (!task->stream)
        return false;
    task->leaves_more = candidates > 1;
    pool->fair_ns = task->stream->fair_ns;
    list_remove(&task->stream->in_runnable);
    list_append(pool->runnable.next, &task->stream->in_runnable); // in front of the first
    return true;
}

static bool continue_turn(Pool *pool, Task *task) {
    if (pool->turn_tasks_left == 0 || list_is_empty(&pool->runnable))
        return false;
    Stream *stream = CONTAINER_OF(pool->runnable.next, Stream, in_runnable);
    Slot *slot = claimable_slot(stream);
    if (!slot)
        return false;
    pool->turn_tasks_left--;
    *task = (Task){stream, slot, slot->claimed, .leaves_more = stream->in_runnable.next != &pool->runnable};
    return true;
}

bool schedule_claim(Pool *pool, Task *task) {
    *task = (Task){0};
    if (!continue_turn(pool, task) && !start_turn(pool, task))
        return false;
    ReturnedTask *returned = first_returned(task->stream);
    if (returned) {
        task->number = returned->task.number;
        list_remove(&returned->in_returned);
        free(returned);
    } else {
        task->slot->claimed++;
    }
    task->leaves_more = task->leaves_more || oldest_with_task(task->stream);
    refcount_retain(&task->stream->refcount);
    return true;
}

bool schedule_return(const Task *task) {
    Stream *stream = task->stream;
    ReturnedTask *returned = malloc(sizeof *returned);
    if (!returned)
        return false;
    returned->task = *task;
    pthread_mutex_lock(&stream->pool->lock);
    list_append(&stream->returned, &returned->in_returned);
    if (!stream->is_closed)
        make_runnable(stream);
    pthread_mutex_unlock(&stream->pool->lock);
    return true;
}

static void finish_slot(Stream *stream, Slot *slot) {
    slot->state = SLOT_READY;
    stream->idle_since_ns = clock_now();
    stats_add_latency(&stream->stats, stream->idle_since_ns - slot->started_ns);
    stream->free_staging[stream->free_staging_count++] = slot->target.staging;
    pthread_cond_broadcast(&stream->pool->has_batch);
    if (stream->options.notify)
        stream->options.notify(stream->options.context);
    schedule_steps(stream); // last, since the stream may be closed while this has let go of the lock
}

void schedule_finish(const Task *task, const Outcome *outcome) {
    Stream *stream = task->stream;
    Slot *slot = task->slot;
    pthread_mutex_lock(&stream->pool->lock);
    stats_add(&stream->stats, &outcome->stats);
    stream->fair_ns += stats_cpu_ns(&outcome->stats) + outcome->stats.read_wait_ns;
    if (outcome->warning.kind && slot->batch.warning_count < BATCH_MAX_WARNINGS)
        slot->batch.warnings[slot->batch.warning_count++] = outcome->warning;
    // The earliest row's error wins, so the message does not depend on the threads.
    if (outcome->error.kind && (!slot->error.kind || task->number < slot->failed_task)) {
        slot->error = outcome->error;
        slot->failed_task = task->number;
    }
    slot->finished++;
    if (!stream->is_closed) {
        if (slot->finished ==
            (slot->error.kind ? slot->claimed : stream->plan.rows + stream->plan.piece_count))
            finish_slot(stream, slot);
        else if (slot->finished == stream->plan.rows)
            make_runnable(stream);
    }
    pthread_mutex_unlock(&stream->pool->lock);
    refcount_release(&stream->refcount);
}
