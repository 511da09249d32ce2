// `infeedd check`: what each pipeline gives, how, and at what cost in memory.
#include <stdlib.h>

#include "base/log.h"
#include "daemon/check_data.h"
#include "daemon/command.h"

static void print_step(const char *name, DType dtype, const Shape *shape) {
    printf("    %-22s %s\n", name, shape_describe(dtype, shape).chars);
}

// The plan has already been made, so no step can fail.
static void print_field(const Field *field, const Plan *plan, const Pass *pass, int64_t memory_limit) {
    const Chain *chain = &field->chain;
    SampleSpec spec = field->feature;
    Error error;
    View view;
    printf("  field %s, from %s\n", command_plain(field->name).chars, command_plain(field->from).chars);
    print_step("(feature)", spec.dtype, &spec.shape);
    for (int i = 0; i < chain->sample_count && chain_infer(&chain->items[i], &spec, &error); i++)
        print_step(chain->items[i].op->name, spec.dtype, &spec.shape);
    field_view(field, 0, plan->block_rows, memory_limit, &view, &error);
    print_step("(block)", view.dtype, &view.shape);
    for (int i = chain->sample_count; i < chain->count && chain_plan(&chain->items[i], &view, &error); i++)
        print_step(chain->items[i].op->name, view.dtype, &view.shape);
    view_destroy(&view);
    printf("    %s\n", pass_describe(pass).chars);
}

static void print_plan(const Config *config, const Plan *plan) {
    const Pipeline *pipeline = plan->pipeline;
    printf("pipeline %s: %s in %s, %s of %s an epoch, %s\n", command_plain(pipeline->name).chars,
           text_count(pipeline->dataset->sample_count, "sample").chars,
           text_count(pipeline->dataset->files.count, "file").chars,
           text_count(plan_steps_per_epoch(plan), "step").chars, text_count(plan->batch_size, "row").chars,
           order_name(&plan->order).chars);
    for (int i = 0; i < pipeline->field_count; i++)
        print_field(&pipeline->fields[i], plan, &plan->fields[i].pass, config->memory_limit);
    Footprint usual = stream_footprint(plan, (int)config->threads, 0),
              least = stream_footprint(plan, (int)config->threads, STREAM_FEWEST_CHOSEN_SLOTS);
    printf("  memory for a stream of %s: %s with %d batches of %s, at least %s; memory_limit is %s\n",
           text_count(plan->rows, "row").chars, text_size(usual.total).chars, usual.slot_count,
           text_size(plan->batch_bytes).chars, text_size(least.total).chars,
           text_size(config->memory_limit).chars);
    for (int kind = 0; kind < CACHE_KIND_COUNT; kind++)
        if (pipeline->caches.sizes[kind])
            printf("  %s cache: %s\n", cache_kind_names[kind], text_size(pipeline->caches.sizes[kind]).chars);
    PoolOptions options = config_pool_options(config);
    if (least.total > config->memory_limit - pool_headroom(&options) - config->cache_bytes)
        log_warning(
            "pipeline %s: a stream of %" PRId64
            " rows does not fit memory_limit; if hosts share the batch, check one's part with --shards",
            pipeline->name, plan->rows);
}

// Names the first record whose framing the index found damaged.
static bool check_framing(const Pipeline *pipeline, int64_t memory_limit, Error *error) {
    const Dataset *dataset = pipeline->dataset;
    if (dataset->damaged_count == 0 || pipeline->on_error != ON_ERROR_FAIL)
        return true;
    const FileIndex *index = dataset->indexes;
    while (index->damaged_count == 0)
        index++;
    Budget budget = {.limit = memory_limit};
    Scratch scratch = {.budget = &budget};
    Record record;
    uint64_t id =
        index->first_id + index->first_damaged - dataset->first_id; // wraps if it is before the range
    bool ok = id >= dataset->sample_count || dataset_read(dataset, id, &record, &scratch, error) ||
              record_blame(&record, error);
    scratch_destroy(&scratch);
    return ok;
}

int command_check(const Invocation *invocation) {
    int refusal;
    Config *config = command_load(&invocation->source, &refusal);
    if (!config)
        return refusal;
    int status = EXIT_SUCCESS;
    for (const Pipeline *pipeline = config->pipelines; pipeline < config->pipelines + config->pipeline_count;
         pipeline++) {
        PlanRequest request = command_request(invocation, pipeline);
        Plan plan;
        Error error;
        bool ok = plan_create(&plan, pipeline, &request, config->memory_limit, &error);
        if (ok)
            print_plan(config, &plan);
        ok = ok && (invocation->reads_data ? check_data(config, &plan, &error)
                                           : check_framing(pipeline, config->memory_limit, &error));
        plan_destroy(&plan);
        if (!ok) {
            error_format_place(&error, "pipeline %s", pipeline->name);
            status = command_fail(&error);
        }
    }
    config_release(config);
    return status;
}
