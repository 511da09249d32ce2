#include "infeed/engine/stream.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "infeed/engine/schedule.h"

const char *const slot_state_names[SLOT_STATE_COUNT] = {"free", "filling", "ready", "held"};

// One that the client reads, one that it is about to release, and two in the making.
enum { USUAL_SLOTS = 4, MAX_CHOSEN_SLOTS = 16 };

Footprint stream_footprint(const Plan *plan, int threads, int slot_count) {
    // Many workers on small batches need more batches at once to all have a row.
    int64_t more = 2 * (int64_t)threads / plan->rows;
    Footprint footprint = {.slot_count =
                               slot_count ? slot_count : (int)min64(USUAL_SLOTS + more, MAX_CHOSEN_SLOTS),
                           .slot_stride = round_up(plan->batch_bytes, sysconf(_SC_PAGESIZE))};
    footprint.staging_count = (int)clamp64(footprint.slot_count - 1, 1, 2 + more);
    int64_t per_slot = size_add(footprint.slot_stride, (int64_t)sizeof(Slot) + plan->rows +
                                                           plan->group_count * (int64_t)sizeof(Group));
    footprint.total = size_add(size_add(size_multiply(per_slot, footprint.slot_count),
                                        size_multiply(plan->staging_bytes, footprint.staging_count)),
                               plan->memory + (int64_t)sizeof(Stream) +
                                   plan->pipeline->fields.count * (int64_t)sizeof(FieldPlan));
    return footprint;
}

// Slots beyond the fewest must leave the workers their headroom, and those beyond the usual must be cheap.
static bool is_modest(const Footprint *footprint, const Budget *budget) {
    int64_t left = budget->limit - budget->held - footprint->total;
    return left >= budget->headroom &&
           (footprint->slot_count <= USUAL_SLOTS || footprint->total <= budget->limit / 4);
}

static bool reserve(Stream *stream, Error *error) {
    Budget *budget = &stream->pool->budget;
    int asked = stream->options.slot_count, threads = stream->pool->options.threads;
    Footprint footprint = stream_footprint(&stream->plan, threads, asked);
    while (!asked && footprint.slot_count > STREAM_MIN_CHOSEN_SLOTS && !is_modest(&footprint, budget))
        footprint = stream_footprint(&stream->plan, threads, footprint.slot_count - 1);
    while (!budget_hold(budget, footprint.total)) {
        if (asked || footprint.slot_count == STREAM_MIN_CHOSEN_SLOTS)
            return FAIL(error, ERROR_MEMORY,
                        "the stream needs %s for %d batches of %s, but only %s of the memory_limit of %s is "
                        "free; raise "
                        "memory_limit, ask for fewer rows or close other streams",
                        text_size(footprint.total).chars, footprint.slot_count,
                        text_size(stream->plan.batch_bytes).chars,
                        text_size(max64(budget_holdable(budget), 0)).chars, text_size(budget->limit).chars);
        footprint = stream_footprint(&stream->plan, threads, footprint.slot_count - 1);
    }
    stream->footprint = footprint;
    return true;
}

static bool allocate(Stream *stream, Error *error) {
    const Footprint *footprint = &stream->footprint;
    const Plan *plan = &stream->plan;
    stream->slots = calloc(footprint->slot_count, sizeof(Slot));
    stream->valid = calloc(footprint->slot_count, plan->rows);
    stream->groups = calloc(footprint->slot_count * plan->group_count + 1, sizeof(Group));
    if (!stream->slots || !stream->valid || !stream->groups)
        return FAIL_NO_MEMORY(error);
    if (!mapping_create(&stream->slot_memory, footprint->slot_stride * footprint->slot_count,
                        stream->options.shared_memory, error) ||
        !mapping_create(&stream->staging_memory, max64(plan->staging_bytes * footprint->staging_count, 1),
                        false, error))
        return false;
    for (int i = 0; i < footprint->slot_count; i++) {
        Slot *slot = &stream->slots[i];
        slot->target = (BatchTarget){plan, .out = stream->slot_memory.data + i * footprint->slot_stride,
                                     .valid = stream->valid + i * plan->rows,
                                     .groups = stream->groups + i * plan->group_count};
        slot->batch.slot = i;
        slot->batch.data = slot->target.out;
    }
    for (int i = 0; i < footprint->staging_count; i++)
        stream->free_staging[stream->free_staging_count++] =
            stream->staging_memory.data + i * plan->staging_bytes;
    return true;
}

static void destroy(RefCount *refcount) {
    Stream *stream = CONTAINER_OF(refcount, Stream, refcount);
    Pool *pool = stream->pool;
    RefCount *pipeline_owner = stream->plan.pipeline->owner;
    mapping_destroy(&stream->slot_memory);
    mapping_destroy(&stream->staging_memory);
    prefetch_destroy(&stream->prefetch);
    plan_destroy(&stream->plan);
    budget_release(&pool->budget, stream->footprint.total);
    LIST_EACH (node, &stream->returned)
        free(CONTAINER_OF(node, ReturnedTask, in_returned));
    free(stream->slots);
    free(stream->valid);
    free(stream->groups);
    free(stream);
    refcount_release(pipeline_owner);
    pthread_mutex_lock(&pool->lock);
    if (--pool->stream_count == 0)
        pthread_cond_broadcast(&pool->has_work); // idle workers give their scratch back
    pthread_mutex_unlock(&pool->lock);
}

Stream *stream_open(Pool *pool, const Pipeline *pipeline, const StreamOptions *options, Error *error) {
    Stream *stream = malloc(sizeof *stream);
    if (!stream) {
        error_no_memory(error);
        return NULL;
    }
    *stream =
        (Stream){.pool = pool, .refcount = {1, destroy}, .options = *options, .idle_since_ns = clock_now()};
    list_init(&stream->in_runnable);
    list_init(&stream->started);
    list_init(&stream->returned);
    refcount_retain(pipeline->owner);
    pthread_mutex_lock(&pool->lock);
    pool->stream_count++;
    pthread_mutex_unlock(&pool->lock);
    if (plan_create(&stream->plan, pipeline, &options->request, pool->budget.limit, error) &&
        ((options->slot_count >= 0 && options->slot_count <= STREAM_MAX_SLOTS) ||
         REFUSE(error, "a stream may have at most %d slots", STREAM_MAX_SLOTS)) &&
        caches_reserve(&pipeline->caches, &pool->budget, error) && reserve(stream, error) &&
        prefetch_init(&stream->prefetch, &stream->plan,
                      stream->footprint.slot_count + stream->footprint.staging_count, error) &&
        allocate(stream, error))
        return stream;
    refcount_release(&stream->refcount);
    return NULL;
}

void stream_close(Stream *stream) {
    pthread_mutex_lock(&stream->pool->lock);
    stream->is_closed = true;
    list_remove(&stream->in_runnable);
    pthread_mutex_unlock(&stream->pool->lock);
    refcount_release(&stream->refcount);
}

void stream_pin(Stream *stream) {
    refcount_retain(&stream->refcount);
}

void stream_unpin(Stream *stream) {
    refcount_release(&stream->refcount);
}

const Plan *stream_plan(const Stream *stream) {
    return &stream->plan;
}

const Footprint *stream_memory(const Stream *stream) {
    return &stream->footprint;
}

int stream_descriptor(const Stream *stream) {
    return stream->slot_memory.descriptor;
}

Stats stream_stats(Stream *stream) {
    pthread_mutex_lock(&stream->pool->lock);
    Stats stats = stream->stats;
    if (stream_is_idle(stream))
        stats.idle_ns += clock_now() - stream->idle_since_ns;
    pthread_mutex_unlock(&stream->pool->lock);
    return stats;
}

void stream_count_slots(Stream *stream, int64_t counts[SLOT_STATE_COUNT]) {
    pthread_mutex_lock(&stream->pool->lock);
    for (int i = 0; i < stream->footprint.slot_count; i++)
        counts[stream->slots[i].state]++;
    pthread_mutex_unlock(&stream->pool->lock);
}

void stream_cancel_asked(Stream *stream) {
    pthread_mutex_lock(&stream->pool->lock);
    stream->asked_count = stream->prefetched_count = 0;
    pthread_cond_broadcast(&stream->pool->has_batch); // someone may wait for a step that will now not start
    pthread_mutex_unlock(&stream->pool->lock);
}

bool stream_ask(Stream *stream, uint64_t step, Error *error) {
    if (step >= stream->plan.step_count)
        return REFUSE(error, "there is no step %" PRIu64 "; the stream has %" PRIu64, step,
                      stream->plan.step_count);
    pthread_mutex_lock(&stream->pool->lock);
    bool has_room = stream->asked_count < STREAM_MAX_UNANSWERED;
    if (has_room) {
        stream->asked[(stream->first_asked + stream->asked_count++) % STREAM_MAX_UNANSWERED] = step;
        schedule_steps(stream);
    }
    pthread_mutex_unlock(&stream->pool->lock);
    return has_room || REFUSE(error, "at most %d steps may be unanswered", STREAM_MAX_UNANSWERED);
}

// An asked step and a free slot are left together only while another thread queues fetches.
static bool is_about_to_start(const Stream *stream) {
    for (int i = 0; stream->asked_count > 0 && i < stream->footprint.slot_count; i++)
        if (stream->slots[i].state == SLOT_FREE)
            return true;
    return false;
}

static NextStatus take_next(Stream *stream, const Batch **batch, Error *error) {
    if (list_is_empty(&stream->started))
        return is_about_to_start(stream) ? NEXT_WORKING : NEXT_IDLE;
    Slot *slot = CONTAINER_OF(stream->started.next, Slot, in_order);
    if (slot->state != SLOT_READY)
        return NEXT_WORKING;
    if (slot->error.kind) {
        *error = slot->error;
        return NEXT_FAILED;
    }
    list_remove(&slot->in_order);
    slot->state = SLOT_HELD;
    stream->stats.batches++;
    *batch = &slot->batch;
    return NEXT_READY;
}

NextStatus stream_next(Stream *stream, bool wait, const Batch **batch, Error *error) {
    NextStatus status;
    pthread_mutex_lock(&stream->pool->lock);
    while ((status = take_next(stream, batch, error)) == NEXT_WORKING && wait)
        pthread_cond_wait(&stream->pool->has_batch, &stream->pool->lock);
    pthread_mutex_unlock(&stream->pool->lock);
    return status;
}

bool stream_release(Stream *stream, uint64_t slot) {
    pthread_mutex_lock(&stream->pool->lock);
    bool is_held = slot < (uint64_t)stream->footprint.slot_count && stream->slots[slot].state == SLOT_HELD;
    if (is_held) {
        stream->slots[slot].state = SLOT_FREE;
        schedule_steps(stream);
    }
    pthread_mutex_unlock(&stream->pool->lock);
    return is_held;
}
