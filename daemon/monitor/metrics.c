#include "daemon/monitor/metrics.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "daemon/monitor/bottleneck.h"
#include "daemon/service/session.h"
#include "infeed/store/remote/fetcher.h"

// One pipeline's ended and running streams together.
typedef struct {
    const char *name;
    Stats stats;
    int64_t waiting;
    int source_count; // 0 unless it is a mixture
    int64_t streams, bound[BOUND_COUNT], slots[SLOT_STATE_COUNT], cached[CACHE_KIND_COUNT];
    Stall stall;
} Totals;

typedef struct {
    const char *name, *type, *help;
    size_t offset;     // of an int64_t in Totals; nanoseconds if the name has "seconds"
    const char *label; // for an array, with a value for each element
    const char *const *values;
    int value_count;
} PipelineMetric;

#define COUNTER(metric, member, ...)                                                                     \
    {                                                                                                    \
        .name = "infeedd_" metric "_total", .type = "counter", .offset = offsetof(Totals, stats.member), \
        .help = __VA_ARGS__                                                                              \
    }
#define GAUGE(metric, member, ...) \
    { .name = "infeedd_" metric, .type = "gauge", .offset = offsetof(Totals, member), .help = __VA_ARGS__ }
#define BY(name, names) .label = name, .values = names, .value_count = COUNT_OF(names)

static const PipelineMetric pipeline_metrics[] = {
    COUNTER("samples", samples, "Samples produced, without padding and masked rows."),
    COUNTER("batches", batches, "Batches handed to clients."),
    COUNTER("bad_samples", bad_samples, "Times a sample's content was bad."),
    COUNTER("stream_errors", errors, "Streams that ended with an error."),
    COUNTER("client_wait_seconds", client_wait_ns, "Time that clients waited for data."),
    COUNTER("daemon_wait_seconds", idle_ns,
            "Time that streams had nothing to do but wait for their clients."),
    COUNTER("stage_seconds", stage_ns, "CPU time of the workers.", BY("stage", stage_names)),
    COUNTER("cache_hits", cache_hits, "Samples that a cache in memory knew.", BY("cache", cache_kind_names)),
    COUNTER("jpegs", jpegs, "JPEGs, or crops of them, that each decoder made.", .label = "decoder",
            .values = jpeg_decoder_names, .value_count = JPEG_DECODER_COUNT),
    GAUGE("cache_bytes", cached, "How full those caches are.", BY("cache", cache_kind_names)),
    COUNTER("reads", reads, "Samples read from storage."),
    COUNTER("read_bytes", read_bytes, "Bytes read from storage."),
    COUNTER("read_seconds", read_ns, "Time from the start of each sample's read to its end."),
    COUNTER("read_wait_seconds", read_wait_ns, "Time that workers had nothing to do but wait for storage."),
    COUNTER("python_wait_seconds", python_wait_ns,
            "Time that workers waited for Python functions that used no CPU meanwhile."),
    GAUGE("stalled_reads", stall.reads, "Reads that storage has not answered for half a second or more."),
    GAUGE("stalled_read_bytes", stall.bytes, "Memory that those reads hold."),
    GAUGE("stalled_read_seconds", stall.longest_ns, "How long the oldest of them has waited."),
    GAUGE("waiting_for_data", waiting, "1 while the pipeline's source cannot be opened."),
    GAUGE("streams", streams, "Open streams."),
    GAUGE("streams_bound", bound, "Open streams, by what limits their rate.", BY("by", bound_names)),
    GAUGE("buffers", slots, "Batch buffers of the open streams.", BY("state", slot_state_names)),
};

static Totals totals_of(ServiceState *service, const PipelineTotals *kept) {
    Totals totals = {
        .name = kept->name, .stats = kept->ended, .stall = pool_stall(service->pool, kept->name)};
    LIST_EACH (node, &service->sessions) {
        Session *session = CONTAINER_OF(node, Session, in_sessions);
        if (session->totals != kept)
            continue;
        Stats stats = session_stats(session);
        stats_add(&totals.stats, &stats);
        totals.streams++;
        totals.bound[bottleneck_of(session).bound]++;
        stream_count_slots(session->stream, totals.slots);
    }
    totals.waiting = config_find_waiting(service->config, kept->name) != NULL;
    Error ignored;
    const Pipeline *pipeline = config_find(service->config, kept->name, &ignored);
    if (pipeline && pipeline->source->mixture)
        totals.source_count = mixture_count(pipeline->source);
    for (int kind = 0; pipeline && kind < CACHE_KIND_COUNT; kind++) {
        const CacheTable *table = caches_table(&pipeline->caches, kind);
        totals.cached[kind] = table ? table->used : 0;
    }
    return totals;
}

static void write_header(FILE *out, const char *name, const char *type, const char *help) {
    fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

// `label` may be NULL.
static void write_series(FILE *out, const char *name, const Totals *totals, const char *label,
                         const char *label_value, double value) {
    fprintf(out, "%s{pipeline=\"", name);
    for (const char *c = totals->name; *c; c++) {
        if (*c == '"' || *c == '\\' || *c == '\n')
            fputc('\\', out);
        fputc(*c == '\n' ? 'n' : *c, out);
    }
    if (label)
        fprintf(out, "\",%s=\"%s", label, label_value);
    fprintf(out, "\"} %.15g\n", value);
}

static void write_pipeline_metric(FILE *out, const PipelineMetric *metric, const Totals *totals) {
    const int64_t *values = (const int64_t *)((const char *)totals + metric->offset);
    for (int i = 0; i < max64(metric->value_count, 1); i++)
        write_series(out, metric->name, totals, metric->label, metric->label ? metric->values[i] : NULL,
                     strstr(metric->name, "seconds") ? clock_seconds(values[i]) : (double)values[i]);
}

#define SOURCE_SAMPLES "infeedd_source_samples_total"

static void write_sources(FILE *out, const Totals *totals) {
    for (int i = 0; i < totals->source_count; i++) {
        Text number = {0};
        text_append(&number, "%d", i);
        write_series(out, SOURCE_SAMPLES, totals, "source", number.chars,
                     (double)totals->stats.source_samples[i]);
    }
}

#define LATENCY "infeedd_batch_latency_seconds"

static void write_latency(FILE *out, const Totals *totals) {
    int64_t count = 0;
    for (int bucket = 0; bucket < LATENCY_BUCKETS; bucket++) {
        Text limit = {0};
        if (bucket == LATENCY_BUCKETS - 1)
            text_append(&limit, "+Inf");
        else
            text_append(&limit, "%g", clock_seconds(latency_limits_ms[bucket] * NS_PER_MS));
        count += totals->stats.latencies[bucket];
        write_series(out, LATENCY "_bucket", totals, "le", limit.chars, (double)count);
    }
    write_series(out, LATENCY "_sum", totals, NULL, NULL, clock_seconds(totals->stats.latency_ns));
    write_series(out, LATENCY "_count", totals, NULL, NULL, (double)count);
}

static void write_single(FILE *out, const char *name, const char *help, double value) {
    write_header(out, name, strstr(name, "_total") ? "counter" : "gauge", help);
    fprintf(out, "%s %.15g\n", name, value);
}

static int count_descriptors(void) {
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        count += entry->d_name[0] != '.' && atoi(entry->d_name) != dirfd(folder);
    if (folder)
        closedir(folder);
    return count;
}

static void write_process(FILE *out, const ServiceState *service) {
    size_t resident = 0;
    struct rlimit descriptors = {0};
    uv_resident_set_memory(&resident);
    getrlimit(RLIMIT_NOFILE, &descriptors);
    write_single(out, "process_cpu_seconds_total", "CPU time of the whole daemon.",
                 clock_seconds(clock_ns(CLOCK_PROCESS_CPUTIME_ID)));
    write_single(out, "process_resident_memory_bytes", "Resident memory.", (double)resident);
    write_single(out, "process_open_fds", "Open descriptors.", count_descriptors());
    write_single(out, "process_max_fds", "The limit on open descriptors.", (double)descriptors.rlim_cur);
    write_single(out, "process_start_time_seconds", "When the daemon became ready, since 1970.",
                 (double)service->started_at);
}

void metrics_write(ServiceState *service, FILE *out) {
    Arena arena = {0};
    size_t count = service->pipeline_totals_count;
    Totals *totals = arena_alloc(&arena, count, sizeof *totals);
    for (size_t i = 0; i < count; i++)
        totals[i] = totals_of(service, service->pipeline_totals[i]);
    for (const PipelineMetric *metric = pipeline_metrics;
         metric < pipeline_metrics + COUNT_OF(pipeline_metrics); metric++) {
        write_header(out, metric->name, metric->type, metric->help);
        for (size_t i = 0; i < count; i++)
            write_pipeline_metric(out, metric, &totals[i]);
    }
    write_header(out, SOURCE_SAMPLES, "counter",
                 "Samples of a mixture, by their source's place in its list.");
    for (size_t i = 0; i < count; i++)
        write_sources(out, &totals[i]);
    write_header(out, LATENCY, "histogram", "Time from a batch's start to its end.");
    for (size_t i = 0; i < count; i++)
        write_latency(out, &totals[i]);
    arena_destroy(&arena);

    const Budget *budget = pool_budget(service->pool);
    const PoolOptions *options = pool_options(service->pool);
    write_single(out, "infeedd_memory_used_bytes", "Memory counted against memory_limit.",
                 (double)budget_used(budget));
    write_single(out, "infeedd_memory_limit_bytes", "The memory_limit.", (double)budget->limit);
    write_single(out, "infeedd_remote_requests_total",
                 "Requests to buckets, web servers and the metadata server.", (double)http_counts.requests);
    write_single(out, "infeedd_remote_retries_total", "Requests that failed and were made again.",
                 (double)http_counts.retries);
    write_single(out, "infeedd_remote_bytes_total", "Bytes that those requests brought.",
                 (double)http_counts.bytes);
    write_single(out, "infeedd_remote_cache_bytes", "Disk that the cache of remote files takes.",
                 (double)fetcher_cached());
    write_single(out, "infeedd_threads", "Worker threads.", options->threads);
    PythonUsage python = python_usage();
    write_single(out, "infeedd_python_workers", "Processes that run Python functions.",
                 (double)python.workers);
    write_single(out, "infeedd_python_resident_bytes", "Their resident memory, summed.",
                 (double)python.resident_bytes);
    write_single(out, "infeedd_python_worker_deaths_total", "Those that died, or were killed at the timeout.",
                 (double)python.deaths);
    write_single(out, "infeedd_refused_streams_total", "Streams that could not open.",
                 (double)service->refused_count);
    write_single(out, "infeedd_reloads_total", "Reloads that succeeded.", (double)service->config_count - 1);
    write_single(out, "infeedd_last_reload_successful", "0 if the last reload failed.",
                 !service->reload_failed);
    write_header(out, "infeedd_build_info", "gauge", "The version, the kernels and the way of reading.");
    fprintf(out, "infeedd_build_info{version=\"%s\",cpu=\"%s\",io=\"%s\"} 1\n", INFEEDD_VERSION,
            cpu_level_names[kernels_level()], io_method_names[options->io]);
    write_process(out, service);
}
