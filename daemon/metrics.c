#include "daemon/metrics.h"

#include "base/clock.h"

typedef struct {
    Stats stats;
    int64_t streams;
} Totals;

typedef struct {
    const char *name, *type, *help;
    size_t offset; // of an int64_t in Totals
    double unit;
    const char *label; // for an array, with a value for each element
    const char *const *values;
    int value_count;
} PipelineMetric;

#define NANOSECONDS 1e-9
#define COUNTER(metric, member, ...) \
    { metric, "counter", .offset = offsetof(Totals, stats.member), .help = __VA_ARGS__ }

static const PipelineMetric pipeline_metrics[] = {
    COUNTER("samples_total", samples, "Samples produced, without padding and masked rows.", .unit = 1),
    COUNTER("batches_total", batches, "Batches handed to clients.", .unit = 1),
    COUNTER("bad_samples_total", bad_samples, "Times a sample's content was bad.", .unit = 1),
    COUNTER("stage_seconds_total", stage_ns, "CPU time of the workers.", .unit = NANOSECONDS,
            .label = "stage", .values = stage_names, .value_count = STAGE_COUNT),
    COUNTER("read_bytes_total", read_bytes, "Bytes read from storage.", .unit = 1),
    {"streams", "gauge", "Open streams.", offsetof(Totals, streams), .unit = 1},
};

static void write_header(FILE *out, const char *name, const char *type, const char *help) {
    fprintf(out, "# HELP infeedd_%s %s\n# TYPE infeedd_%s %s\n", name, help, name, type);
}

static void write_label(FILE *out, const char *name, const char *value) {
    fprintf(out, "%s=\"", name);
    for (; *value; value++) {
        if (*value == '"' || *value == '\\' || *value == '\n')
            fputc('\\', out);
        fputc(*value == '\n' ? 'n' : *value, out);
    }
    fputc('"', out);
}

static void write_pipeline_metric(FILE *out, const PipelineMetric *metric, const char *pipeline,
                                  const Totals *totals) {
    const int64_t *values = (const int64_t *)((const char *)totals + metric->offset);
    for (int i = 0; i < max64(metric->value_count, 1); i++) {
        fprintf(out, "infeedd_%s{", metric->name);
        write_label(out, "pipeline", pipeline);
        if (metric->label)
            fprintf(out, ",%s=\"%s\"", metric->label, metric->values[i]);
        fprintf(out, "} %.15g\n", (double)values[i] * metric->unit);
    }
}

static void write_single(FILE *out, const char *name, const char *type, const char *help, double value) {
    write_header(out, name, type, help);
    fprintf(out, "infeedd_%s %.15g\n", name, value);
}

void metrics_write(Service *service, FILE *out) {
    Arena arena = {0};
    Totals *totals = arena_alloc(&arena, service->ledger_count, sizeof *totals);
    for (size_t i = 0; i < service->ledger_count; i++)
        totals[i].stats = service_totals(service, service->ledgers[i], &totals[i].streams);
    for (const PipelineMetric *metric = pipeline_metrics;
         metric < pipeline_metrics + COUNT_OF(pipeline_metrics); metric++) {
        write_header(out, metric->name, metric->type, metric->help);
        for (size_t i = 0; i < service->ledger_count; i++)
            write_pipeline_metric(out, metric, service->ledgers[i]->name, &totals[i]);
    }
    arena_destroy(&arena);
    const Budget *budget = pool_budget(service->pool);
    write_single(out, "memory_used_bytes", "gauge", "Memory counted against memory_limit.",
                 (double)budget_used(budget));
    write_single(out, "memory_limit_bytes", "gauge", "The memory_limit.", (double)budget->limit);
    write_single(out, "threads", "gauge", "Worker threads.", pool_options(service->pool)->threads);
}
