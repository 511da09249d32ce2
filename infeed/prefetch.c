#include "infeed/prefetch.h"

#include <stdlib.h>

// Hides the store's latency when windows are small.
enum { RUNS_AHEAD = 4 };

// How many of the stream's rows, from this one on, belong to the same block and partition.
static int64_t rows_together(const Plan *plan, int64_t row) {
    int64_t share = plan->batch_size / plan->order.partitions.count;
    return min64(plan->block_rows - row % plan->block_rows, share - plan_global_row(plan, row) % share);
}

static bool check_room(const Plan *plan, int steps_ahead, uint64_t *is_read, Error *error) {
    const Partitions *all = &plan->order.partitions;
    int64_t count = 0;
    for (int64_t row = 0; row < plan->rows; row += rows_together(plan, row)) {
        count += !is_read[plan_position(plan, 0, row) % all->count];
        is_read[plan_position(plan, 0, row) % all->count] = UINT64_MAX;
    }
    int64_t samples = min64((int64_t)((2 * all->window_runs + RUNS_AHEAD + 1) * all->run) +
                                steps_ahead * plan->batch_size / all->count,
                            (int64_t)partition_size(all, 0)),
            needed = size_multiply(size_multiply(samples, (int64_t)all->sample_bytes), count) / 7 * 8;
    return needed <= fetcher_capacity() ||
           FAIL(error, ERROR_MEMORY,
                "the stream reads %" PRId64
                " partitions, whose windows need %s of the cache, and that holds %s; raise "
                "cache_folder_limit, or take a smaller window",
                count, text_size(needed).chars, text_size(fetcher_capacity()).chars);
}

bool prefetch_init(Prefetcher *prefetch, const Plan *plan, int steps_ahead, Error *error) {
    const Dataset *dataset = plan->pipeline->dataset;
    *prefetch = (Prefetcher){0};
    for (size_t i = 0; dataset->indexes && i < dataset->files.count && !prefetch->plan; i++)
        prefetch->plan = dataset->indexes[i].content->object ? plan : NULL;
    if (!prefetch->plan || !plan->order.partitions.count)
        return true;
    prefetch->reached = calloc(plan->order.partitions.count, sizeof *prefetch->reached);
    return (prefetch->reached || FAIL_NO_MEMORY(error)) &&
           check_room(plan, steps_ahead, prefetch->reached, error);
}

void prefetch_destroy(Prefetcher *prefetch) {
    free(prefetch->reached);
}

// The window that a position lies in, and how far into it, counting over all epochs.
static Stretch window_at(const Order *order, uint64_t position, uint64_t *progress) {
    uint64_t size = partition_size(&order->partitions, position % order->partitions.count),
             place = position / order->partitions.count / order->repeats;
    Partition partition = order_partition(order, position, place / size);
    Stretch window = partition_window(&partition, place % size);
    *progress = place % size - window.first;
    return (Stretch){place - *progress, window.count};
}

static void expect_partition(Prefetcher *prefetch, uint64_t first, uint64_t last, bool looks_ahead) {
    const Plan *plan = prefetch->plan;
    const Partitions *all = &plan->order.partitions;
    uint64_t progress, size = partition_size(all, first % all->count),
                       *reached = &prefetch->reached[first % all->count];
    uint64_t start = window_at(&plan->order, first, &progress).first;
    Stretch window = window_at(&plan->order, last, &progress);
    uint64_t end = window.first + window.count, reach = (all->window_runs + RUNS_AHEAD) * all->run;
    if (*reached < start || *reached > end + 2 * reach) // the client has jumped
        *reached = start;
    // The next window is asked for during the first half of this one, so a resume waits for one only.
    if (looks_ahead)
        end = max64((int64_t)end + min64(2 * (int64_t)progress, (int64_t)window.count),
                    (int64_t)(window.first + progress + RUNS_AHEAD * all->run));
    while (*reached < end && (plan->epochs == 0 || *reached / size < plan->epochs)) {
        Partition partition = order_partition(&plan->order, first, *reached / size);
        Stretch run = partition_run(&partition, *reached % size);
        dataset_expect(plan->pipeline->dataset, run.first, run.count);
        *reached += run.count;
    }
}

static void expect_windows(Prefetcher *prefetch, uint64_t step) {
    const Plan *plan = prefetch->plan;
    for (int looks_ahead = 0; looks_ahead < 2; looks_ahead++)
        for (int64_t row = 0; row < plan->rows; row += rows_together(plan, row))
            expect_partition(prefetch, plan_position(plan, step, row),
                             plan_position(plan, step, row + rows_together(plan, row) - 1), looks_ahead);
}

static void expect_rows(const Plan *plan, uint64_t step) {
    Stretch ids = {0};
    for (int64_t row = 0; row < plan->rows; row++) {
        Occasion occasion;
        if (!plan_occasion(plan, plan_position(plan, step, row), &occasion))
            continue;
        if (occasion.id != ids.first + ids.count) {
            dataset_expect(plan->pipeline->dataset, ids.first, ids.count);
            ids = (Stretch){occasion.id};
        }
        ids.count++;
    }
    dataset_expect(plan->pipeline->dataset, ids.first, ids.count);
}

void prefetch_step(Prefetcher *prefetch, uint64_t step) {
    if (prefetch->reached)
        expect_windows(prefetch, step);
    else if (prefetch->plan)
        expect_rows(prefetch->plan, step);
}
