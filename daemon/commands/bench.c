// `infeedd bench`: a pipeline's throughput and its cost by stage, with no client.
#include <jansson.h>
#include <stdlib.h>

#include "base/clock.h"
#include "daemon/commands/command.h"

#define DEFAULT_SECONDS 10.0

typedef struct {
    Stats stats;
    int64_t wall_ns, cpu_ns;
} Reading;

static Reading take_reading(Stream *stream) {
    Stats stats = stream_stats(stream);
    return (Reading){stats, clock_now(), clock_ns(CLOCK_PROCESS_CPUTIME_ID) + stats.stage_ns[STAGE_PYTHON]};
}

static bool measure(Stream *stream, double seconds, Reading *first, Reading *last, Error *error) {
    uint64_t slots = stream_memory(stream)->slot_count;
    for (uint64_t step = 0; step < slots; step++)
        if (!stream_ask(stream, step, error))
            return false;
    for (uint64_t step = 0;; step++) {
        const Batch *batch;
        if (stream_next(stream, true, &batch, error) != NEXT_READY)
            return false;
        stream_release(stream, batch->slot);
        *last = take_reading(stream);
        if (step < slots) // the first use of a slot pays for its pages
            *first = *last;
        else if (clock_seconds(last->wall_ns - first->wall_ns) >= seconds)
            return last->stats.samples > first->stats.samples || FAIL_SAMPLE(error, "every sample was bad");
        if (!stream_ask(stream, step + slots, error))
            return false;
    }
}

static void report(const Invocation *invocation, const Pool *pool, const Reading *first,
                   const Reading *last) {
    double samples = (double)(last->stats.samples - first->stats.samples),
           seconds = clock_seconds(last->wall_ns - first->wall_ns);
    double cpu_us = (double)(last->cpu_ns - first->cpu_ns) / 1e3 / samples, stage_us[STAGE_COUNT];
    PythonUsage python = python_usage();
    json_t *stages = json_object();
    for (int stage = 0; stage < STAGE_COUNT; stage++) {
        stage_us[stage] =
            (double)(last->stats.stage_ns[stage] - first->stats.stage_ns[stage]) / 1e3 / samples;
        json_object_set_new(stages, stage_names[stage], json_real(stage_us[stage]));
    }
    int64_t own = last->stats.jpegs[JPEG_DECODER_OWN] - first->stats.jpegs[JPEG_DECODER_OWN],
            fallen = last->stats.jpegs[JPEG_DECODER_LIBJPEG] - first->stats.jpegs[JPEG_DECODER_LIBJPEG];
    double fallback_share = (double)fallen / (double)max64(own + fallen, 1);
    const PoolOptions *options = pool_options(pool);
    json_t *result =
        json_pack("{sf sf so sf si ss ss sf sI sI}", "images_per_s", samples / seconds, "cpu_us_per_image",
                  cpu_us, "stage_us_per_image", stages, "seconds", seconds, "threads", options->threads,
                  "cpu", cpu_level_names[kernels_level()], "io", io_method_names[options->io],
                  "jpeg_fallback_share", fallback_share, "python_workers", (json_int_t)python.workers,
                  "python_resident_bytes", (json_int_t)python.resident_bytes);
    if (invocation->json) {
        json_dumpf(result, stdout, JSON_REAL_PRECISION(6));
        putchar('\n');
    } else {
        printf("%s: %.0f images a second on %s (%s kernels, %s reads), %.1f CPU-µs an image\n",
               command_plain(invocation->operand).chars, samples / seconds,
               text_count(options->threads, "thread").chars, cpu_level_names[kernels_level()],
               io_method_names[options->io], cpu_us);
        for (int stage = 0; stage < STAGE_COUNT; stage++)
            if (stage != STAGE_PYTHON || python.workers > 0)
                printf("  %-10s %9.1f µs  %3.0f%%\n", stage_names[stage], stage_us[stage],
                       100 * stage_us[stage] / cpu_us);
        if (python.workers > 0)
            printf("  %s\n", python_describe_usage(python).chars);
        if (own + fallen > 0)
            printf("  %.1f%% of the JPEGs went to libjpeg\n", 100 * fallback_share);
    }
    json_decref(result);
}

int command_bench(const Invocation *invocation) {
    int refusal;
    Config *config = command_load(&invocation->source, &refusal);
    if (!config)
        return refusal;
    Error error;
    PoolOptions pool_settings = config_pool_options(config);
    StreamOptions options = {.request = command_request(invocation, config->pipelines)};
    options.request.epochs = 0;
    Pool *pool = pool_create(&pool_settings, &error);
    Stream *stream = pool ? stream_open(pool, config->pipelines, &options, &error) : NULL;
    Reading first = {0}, last;
    bool ok = stream && measure(stream, invocation->seconds > 0 ? invocation->seconds : DEFAULT_SECONDS,
                                &first, &last, &error);
    if (ok)
        report(invocation, pool, &first, &last);
    if (stream)
        stream_close(stream);
    config_release(config);
    pool_destroy(pool);
    return ok ? EXIT_SUCCESS : command_fail(&error);
}
