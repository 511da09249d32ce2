#include "infeed/schedule.h"

#include "base/clock.h"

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

static void prefetch_asked(Stream *stream) {
    while (!stream->is_closed &&
           stream->prefetched_count < min64(stream->asked_count, stream->footprint.slot_count))
        prefetch_step(
            &stream->prefetch,
            stream->asked[(stream->first_asked + stream->prefetched_count++) % STREAM_MAX_UNANSWERED]);
}

void schedule_steps(Stream *stream) {
    prefetch_asked(stream);
    for (Slot *slot = stream->slots; slot < stream->slots + stream->footprint.slot_count; slot++) {
        if (stream->is_closed || stream->asked_count == 0 || stream->free_staging_count == 0)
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
        stream->prefetched_count--;
        prefetch_asked(stream);
        list_append(&stream->started, &slot->in_order);
        make_runnable(stream);
    }
}

static Slot *oldest_with_task(Stream *stream) {
    const Plan *plan = &stream->plan;
    LIST_EACH (node, &stream->started) {
        Slot *slot = CONTAINER_OF(node, Slot, in_order);
        if (slot->error.kind)
            return NULL;
        if (slot->claimed < (slot->finished < plan->rows ? plan->rows : plan->rows + plan->piece_count))
            return slot;
    }
    return NULL;
}

bool schedule_claim(Pool *pool, Task *task) {
    int candidates = 0;
    *task = (Task){0};
    LIST_EACH (node, &pool->runnable) {
        Stream *stream = CONTAINER_OF(node, Stream, in_runnable);
        Slot *slot = oldest_with_task(stream);
        candidates += slot != NULL;
        if (!slot)
            list_remove(node);
        else if (!task->stream || stream->fair_ns < task->stream->fair_ns)
            *task = (Task){stream, slot, slot->claimed};
    }
    if (!task->stream)
        return false;
    task->slot->claimed++;
    task->leaves_more = candidates > 1 || oldest_with_task(task->stream);
    pool->fair_ns = task->stream->fair_ns;
    shared_retain(&task->stream->shared);
    return true;
}

static void finish_slot(Stream *stream, Slot *slot) {
    slot->state = SLOT_READY;
    stream->idle_since_ns = clock_now();
    stats_add_latency(&stream->stats, stream->idle_since_ns - slot->started_ns);
    stream->free_staging[stream->free_staging_count++] = slot->target.staging;
    schedule_steps(stream);
    pthread_cond_broadcast(&stream->pool->has_batch);
    if (stream->options.notify)
        stream->options.notify(stream->options.context);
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
    shared_release(&stream->shared);
}
