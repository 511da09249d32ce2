#include "infeed/engine/prefetch.h"

#include <stdlib.h>
#include <string.h>

#include "infeed/order/mixture.h"

// Hides the store's latency when windows are small.
enum { RUNS_AHEAD = 4 };

// To fetch this much in vain is quicker than to make one more request.
#define MAX_GAP_BYTES MIB

// How many of the stream's rows, from this one on, belong to the same block and partition.
static int64_t rows_together(const Plan *plan, int64_t row) {
    int64_t share = plan->batch_size / plan->order.partitions.count;
    return min64(plan->block_rows - row % plan->block_rows, share - plan_global_row(plan, row) % share);
}

// A source's own order, and where its ids start. Without a mixture there is just one.
typedef struct {
    const Source *source;
    Order order;
    uint64_t first_id;
} OrderedSource;

static OrderedSource ordered_source(const Plan *plan, int number) {
    const Order *order = &plan->order;
    OrderedSource own = {mixture_source(plan->pipeline->source, number), *order};
    if (order->mixture.count > 0) {
        own.order = mixture_order_of(order, number);
        own.first_id = order->mixture.sources[number].first_id;
    }
    return own;
}

// What one partition of a source needs of the cache.
static int64_t room_for(const Plan *plan, OrderedSource own, int steps_ahead) {
    const Partitions *all = &own.order.partitions;
    int64_t samples = min64((int64_t)((2 * all->window_runs + RUNS_AHEAD + 1) * all->run) +
                                steps_ahead * plan->batch_size / all->count,
                            (int64_t)partition_size(all, 0));
    return own.source->is_remote ? size_multiply(samples, (int64_t)all->sample_bytes) : 0;
}

static bool check_room(const Plan *plan, int steps_ahead, uint64_t *is_read, Error *error) {
    const Partitions *all = &plan->order.partitions;
    int64_t count = 0, each = 0;
    for (int64_t row = 0; row < plan->rows; row += rows_together(plan, row)) {
        count += !is_read[plan_position(plan, 0, row) % all->count];
        is_read[plan_position(plan, 0, row) % all->count] = UINT64_MAX;
    }
    for (int i = 0; i < mixture_count(plan->pipeline->source); i++)
        each = size_add(each, room_for(plan, ordered_source(plan, i), steps_ahead));
    int64_t needed = size_multiply(each, count) / 7 * 8;
    return needed <= fetcher_capacity() ||
           FAIL(error, ERROR_MEMORY,
                "the stream reads %" PRId64
                " partitions, whose windows need %s of the cache, and that holds %s; raise "
                "cache_folder_limit or free space on the cache folder's disk, or take a smaller window",
                count, text_size(needed).chars, text_size(fetcher_capacity()).chars);
}

bool prefetch_init(Prefetcher *prefetch, const Plan *plan, int steps_ahead, Error *error) {
    *prefetch = (Prefetcher){.plan = plan->pipeline->source->is_remote ? plan : NULL};
    if (!prefetch->plan || !plan->order.partitions.count)
        return true;
    size_t count = plan->order.partitions.count * mixture_count(plan->pipeline->source);
    prefetch->reached = calloc(count, sizeof *prefetch->reached);
    if (!prefetch->reached)
        return FAIL_NO_MEMORY(error);
    bool fits = check_room(plan, steps_ahead, prefetch->reached, error);
    memset(prefetch->reached, 0xff, count * sizeof *prefetch->reached); // as after a jump
    return fits;
}

void prefetch_destroy(Prefetcher *prefetch) {
    free(prefetch->reached);
}

// Leaves out the samples that the decoded cache holds, unless that would cut a request in two for a short
// gap.
static void expect_uncached(const Pipeline *pipeline, Stretch ids) {
    const Source *own = mixture_source(pipeline->source, mixture_number_of(pipeline->source, ids.first));
    uint64_t max_gap = MAX_GAP_BYTES / max64(own->sample_bytes, 1), first = 0, end = 0;
    for (uint64_t id = ids.first; own->is_remote && id < ids.first + ids.count; id++) {
        if (pipeline_is_cached(pipeline, id))
            continue;
        if (first == end || id - end > max_gap) {
            source_expect(pipeline->source, first, end - first);
            first = id;
        }
        end = id + 1;
    }
    source_expect(pipeline->source, first, end - first);
}

// The window that a position lies in, and how far into it, counting over all epochs.
static Stretch window_at(const Order *order, uint64_t position, uint64_t *progress) {
    uint64_t size = partition_size(&order->partitions, position % order->partitions.count),
             place = position / order->partitions.count / order->repeats;
    Partition partition = partition_at(order, position, place / size);
    Stretch window = partition_window(&partition, place % size);
    *progress = place % size - window.first;
    return (Stretch){place - *progress, window.count};
}

// The positions are those of one partition in a step.
static void expect_partition(Prefetcher *prefetch, int number, uint64_t first, uint64_t last,
                             bool looks_ahead) {
    const Plan *plan = prefetch->plan;
    OrderedSource own = ordered_source(plan, number);
    const Partitions *all = &own.order.partitions;
    uint64_t epochs = plan->epochs;
    if (!own.source->is_remote)
        return;
    if (plan->order.mixture.count > 0) {
        uint64_t after = mixture_next_position(&plan->order, number, last + all->count);
        first = mixture_next_position(&plan->order, number, first);
        last = after > first ? after - all->count : first;
        epochs = 0;
    }
    uint64_t progress, size = partition_size(all, first % all->count),
                       *reached = &prefetch->reached[number * all->count + first % all->count];
    uint64_t start = window_at(&own.order, first, &progress).first;
    Stretch window = window_at(&own.order, last, &progress);
    uint64_t end = window.first + window.count, reach = (all->window_runs + RUNS_AHEAD) * all->run;
    if (*reached < start || *reached > end + 2 * reach) // the client has jumped
        *reached = start;
    // The next window is asked for during the first half of this one, so a resume waits for one only.
    if (looks_ahead)
        end = max64((int64_t)end + min64(2 * (int64_t)progress, (int64_t)window.count),
                    (int64_t)(window.first + progress + RUNS_AHEAD * all->run));
    while (*reached < end && (epochs == 0 || *reached / size < epochs)) {
        Partition partition = partition_at(&own.order, first, *reached / size);
        Stretch run = partition_run(&partition, *reached % size);
        expect_uncached(plan->pipeline, (Stretch){own.first_id + run.first, run.count});
        *reached += run.count;
    }
}

static void expect_windows(Prefetcher *prefetch, uint64_t step) {
    const Plan *plan = prefetch->plan;
    for (int looks_ahead = 0; looks_ahead < 2; looks_ahead++)
        for (int64_t row = 0; row < plan->rows; row += rows_together(plan, row))
            for (int i = 0; i < mixture_count(plan->pipeline->source); i++)
                expect_partition(prefetch, i, plan_position(plan, step, row),
                                 plan_position(plan, step, row + rows_together(plan, row) - 1), looks_ahead);
}

static void expect_rows(const Plan *plan, uint64_t step) {
    const Source *source = plan->pipeline->source;
    Stretch all[MIXTURE_MAX_SOURCES] = {0};
    for (int64_t row = 0; row < plan->rows; row++) {
        SampleKey sample_key;
        if (!plan_sample_key(plan, plan_position(plan, step, row), &sample_key))
            continue;
        Stretch *ids = &all[mixture_number_of(source, sample_key.id)];
        if (sample_key.id != ids->first + ids->count) {
            expect_uncached(plan->pipeline, *ids);
            *ids = (Stretch){sample_key.id};
        }
        ids->count++;
    }
    for (int i = 0; i < mixture_count(source); i++)
        expect_uncached(plan->pipeline, all[i]);
}

void prefetch_step(Prefetcher *prefetch, uint64_t step) {
    if (prefetch->reached)
        expect_windows(prefetch, step);
    else if (prefetch->plan)
        expect_rows(prefetch->plan, step);
}
