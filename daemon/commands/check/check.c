// `infeedd check`: what each pipeline gives, how, and at what cost in memory.
#include <stdlib.h>

#include "base/log.h"
#include "daemon/commands/check/check_classes.h"
#include "daemon/commands/check/check_data.h"
#include "daemon/commands/command.h"
#include "infeed/pipeline/classes.h"

static void print_step(const char *name, DType dtype, const Shape *shape) {
    printf("    %-22s %s\n", name, shape_describe(dtype, shape).chars);
}

// The plan has already been made, so no step can fail.
static void print_sample_steps(const Transform *step, const Transform *end, SampleSpec spec) {
    for (; step < end; step += step->span) {
        SampleSpec before = spec;
        Text name = {0};
        text_append(&name, "%*s%s", 2 * step->depth, "", transform_title(step).chars);
        if (step->probability < 1)
            text_append(&name, " (%g)", step->probability);
        chain_infer(step, &spec, &(Error){0});
        print_step(name.chars, spec.dtype, &spec.shape);
        const Transform *first = step + 1, *last = first;
        for (int branch = 0; branch < step->branch_count; branch++, first = last) {
            while (last < step + step->span && last->branch == branch)
                last += last->span;
            printf("    %*s(branch %d)\n", 2 * step->depth + 2, "", branch + 1);
            print_sample_steps(first, last, before);
        }
    }
}

static void print_field(const Field *field, const Plan *plan, const Pass *pass, int64_t memory_limit) {
    const Chain *chain = &field->chain;
    int decoders = chain_count_decoders(chain);
    Error error;
    View view;
    printf("  field %s, from %s%s", command_plain(field->name).chars, field->parent ? "field " : "",
           command_plain(field->parent ? field->parent->name : field->source.name.text).chars);
    if (field->view_count)
        printf(", %s", text_count(field->view_count, "view").chars);
    printf("%s%s\n", field->independent ? ", independent" : "", field->output ? "" : ", not sent");
    print_step(field->parent ? "(field)" : "(feature)", field->feature.dtype, &field->feature.shape);
    print_sample_steps(chain->items, chain->items + max64(decoders - 1, 0), field->feature);
    if (decoders)
        print_step(transform_title(&chain->items[decoders - 1]).chars, field->decoded.dtype,
                   &field->decoded.shape);
    if (field->leader) {
        Text name = {0};
        text_append(&name, "(follows %s)", command_plain(field->leader->name).chars);
        print_step(name.chars, field->followed.dtype, &field->followed.shape);
    }
    print_sample_steps(chain->items + decoders, chain->items + chain->sample_count, field->followed);
    Paths classes = classes_of_field(field);
    if (classes.count > 0)
        printf("    %s: %s\n", text_count(classes.count, "class").chars, command_list_classes(classes).chars);
    if (!field->output)
        return;
    if (plan->pipeline->fields.map)
        print_step("(map)", field->sample.dtype, &field->sample.shape);
    field_view(field, 0, plan->block_rows, memory_limit, &view, &error);
    print_step("(block)", view.dtype, &view.shape);
    for (int i = chain->sample_count; i < chain->count && chain_plan(&chain->items[i], &view, &error); i++)
        print_step(chain->items[i].op->name, view.dtype, &view.shape);
    printf("    %s\n", pass_describe(pass).chars);
    Normalization normalization;
    if (normalization_take(&normalization, &view, field->fill, &error) && normalization.count)
        printf("    with normalize_on_device: sent as uint8\n");
    else if (normalization.obstacle)
        printf("    with normalize_on_device: still sent as %s, since %s\n", dtype_name(view.dtype),
               normalization.obstacle);
    view_destroy(&view);
}

static void print_sources(const Plan *plan) {
    const Mixture *mixture = plan->pipeline->source->mixture;
    double total = 0;
    for (EACH_MEMBER(member, mixture))
        total += (double)member->weight;
    for (EACH_MEMBER(member, mixture)) {
        const Source *own = member->stored;
        double share = (double)member->weight / total;
        printf("  source %d, %s: %s from id %" PRIu64 ", %.4g%% of the rows, %.4g passes an epoch\n",
               member->number, own->format, text_count(own->sample_count, "sample").chars, member->first_id,
               100 * share, share * (double)mixture->source.sample_count / (double)own->sample_count);
    }
}

static void print_plan(const Config *config, const Plan *plan) {
    const Pipeline *pipeline = plan->pipeline;
    printf("pipeline %s: %s in %s, %s of %s an epoch, %s\n", command_plain(pipeline->name).chars,
           text_count(pipeline->source->sample_count, "sample").chars,
           text_count(pipeline->source->file_count, "file").chars,
           text_count(plan_steps_per_epoch(plan), "step").chars, text_count(plan->batch_size, "row").chars,
           order_name(&plan->order).chars);
    if (pipeline->source->mixture)
        print_sources(plan);
    for (int i = 0; i < pipeline->fields.count; i++)
        print_field(&pipeline->fields.at[i], plan, &plan->fields[i].pass, config->memory_limit);
    Footprint usual = stream_footprint(plan, (int)config->threads, 0),
              least = stream_footprint(plan, (int)config->threads, STREAM_MIN_CHOSEN_SLOTS);
    printf("  memory for a stream of %s: %s with %d batches of %s, at least %s; memory_limit is %s\n",
           text_count(plan->rows, "row").chars, text_size(usual.total).chars, usual.slot_count,
           text_size(plan->batch_bytes).chars, text_size(least.total).chars,
           text_size(config->memory_limit).chars);
    for (int kind = 0; kind < CACHE_KIND_COUNT; kind++)
        if (pipeline->caches.sizes[kind])
            printf("  %s cache: %s\n", cache_kind_names[kind], text_size(pipeline->caches.sizes[kind]).chars);
    PoolOptions options = config_pool_options(config);
    if (least.total >
        config->memory_limit - budget_least_headroom(pool_headroom(&options)) - config->cache_bytes)
        log_warning(
            "pipeline %s: a stream of %" PRId64
            " rows does not fit memory_limit; if hosts share the batch, check one's part with --shards",
            pipeline->name, plan->rows);
}

// Names the first record whose framing the index found damaged.
static bool check_framing(const Pipeline *pipeline, int64_t memory_limit, Error *error) {
    const Source *source = pipeline->source;
    if (source->first_damaged == SOURCE_NO_SAMPLE || pipeline->on_error != ON_ERROR_FAIL)
        return true;
    Budget budget = {.limit = memory_limit};
    Scratch scratch = {.budget = &budget};
    Record record;
    bool ok =
        source_read(source, source->first_damaged, &record, &scratch, error) || record_blame(&record, error);
    scratch_destroy(&scratch);
    return ok;
}

int command_check(const Invocation *invocation) {
    int refusal;
    ConfigSource source = invocation->source;
    source.checks_functions = true;
    Config *config = command_load(&source, &refusal);
    if (!config)
        return refusal;
    int status = invocation->reads_data && config->waiting_count > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    if (config->tls.date_problem) {
        Error error;
        error_format(&error, ERROR_INVALID, "%s", config->tls.date_problem);
        status = command_fail(&error);
    }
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
    check_classes(config);
    config_release(config);
    return status;
}
