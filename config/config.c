#include "config/config.h"

#include <string.h>
#include <strings.h>

#include "base/host.h"
#include "base/log.h"

#define DEFAULT_METRICS "127.0.0.1:7471"

static _Atomic int64_t load_count;
static const char *const missing_data_names[] = {"fail", "wait", NULL};

const Arg config_args[] = {
    ARG(Config, listen, ARG_VALUE,
        "where clients connect: unix:PATH or HOST:PORT, or a list of them; by default $INFEEDD_ADDRESS, or "
        "else the user's own socket",
        .optional = true),
    ARG(Config, metrics, ARG_VALUE,
        "where metrics and the status page are served over HTTP: HOST:PORT, or `off` "
        "(default " DEFAULT_METRICS ")",
        .optional = true),
    {"tls", ARG_VALUE, offsetof(Config, tls_given),
     .help =
         "a mapping with `certificate`, `key` and client_ca; it turns TLS on for every HOST:PORT in `listen`",
     .optional = true},
    ARG(Config, insecure, ARG_BOOL, "allows addresses beyond loopback without TLS", .fallback = "false"),
    ARG(Config, socket_group, ARG_TEXT, "the group that may use the Unix sockets", .optional = true),
    ARG(Config, drain_timeout, ARG_NUMBER, "seconds that a stop waits for batches under way", .fallback = "5",
        .min = 0, .max = 3600),
    ARG(Config, on_missing_data, ARG_CHOICE,
        "what happens when a source cannot be opened; `wait` serves the other pipelines, and keeps trying "
        "that one",
        .fallback = "fail", .choices = missing_data_names),
    ARG(Config, threads, ARG_INT,
        "the number of worker threads; auto follows CPU affinity and the cgroup's quota", .fallback = "auto",
        .zero_word = "auto", .min = 1, .max = 4096),
    {"cpus", ARG_TEXTS, offsetof(Config, placement.cpus), "the only CPUs to run on, as in 0-27,56-83",
     .optional = true},
    {"numa_nodes", ARG_TEXTS, offsetof(Config, placement.numa_nodes),
     "the NUMA nodes whose CPUs and memory to use, as in 0 or 0-1", .optional = true},
    {"pin_threads", ARG_BOOL, offsetof(Config, placement.pin_threads), "keeps each worker thread on one CPU",
     .fallback = "false"},
    ARG(Config, memory_limit, ARG_SIZE,
        "the most memory for batches, caches and work in progress; auto is a quarter of RAM or of the "
        "cgroup's limit",
        .fallback = "auto", .zero_word = "auto", .min = MIB, .max = 1e15),
    ARG(Config, cache_folder, ARG_PATH,
        "where indexes, unpacked files and data from buckets are kept; by default $CACHE_DIRECTORY, "
        "$XDG_CACHE_HOME/infeedd or ~/.cache/infeedd",
        .optional = true),
    ARG(Config, cache_folder_limit, ARG_SIZE, "the most that is kept in cache_folder; auto is 64GiB",
        .fallback = "auto", .zero_word = "auto", .min = 1, .max = 1e18),
    ARG(Config, cpu, ARG_CHOICE, "the kernels' instruction set", .fallback = "auto",
        .choices = cpu_level_names),
    ARG(Config, jpeg_decoder, ARG_CHOICE,
        "`own` is infeedd's faster decoder, and `libjpeg` turns it off; the pixels are the same",
        .fallback = "own", .choices = jpeg_decoder_names),
    ARG(Config, io, ARG_CHOICE,
        "how files are read; auto tries a read through io_uring, and if that fails, logs it and uses pread",
        .fallback = "auto", .choices = io_method_names),
    ARG(Config, log_level, ARG_CHOICE, "the least severe kind of message that is logged", .fallback = "info",
        .choices = log_level_names),
    ARG(Config, log_format, ARG_CHOICE, "the form of each line of the log", .fallback = "text",
        .choices = log_format_names),
    {"python", ARG_VALUE, offsetof(Config, python_given),
     .help = "a mapping that says how your own functions are run", .optional = true},
    {"pipelines", ARG_VALUE, offsetof(Config, pipelines_given),
     .help = "a mapping from each pipeline's name to its description"},
    {0},
};

static bool parse_address(Config *config, Address *address, const Value *given) {
    if (!address_parse(address, given, &config->problems))
        return false;
    return address_is_local(address) || config->tls_given || config->insecure ||
           problems_add(&config->problems, address->place,
                        "other hosts can reach %s; add `tls`, or `insecure: true` if you trust them all",
                        address->text);
}

static void parse_addresses(Config *config) {
    Arena *arena = &config->arena;
    Problems *problems = &config->problems;
    const Value *listen = config->listen, *metrics = config->metrics;
    if (value_length(listen) == 0)
        listen = value_scalar(arena, address_default(arena), (ConfigLocation){.file = "INFEEDD_ADDRESS"});
    for (size_t i = 0; i < value_length(listen); i++) {
        Address *address = ARENA_PUSH(arena, config->addresses, config->address_count);
        parse_address(config, address, value_at(listen, i));
    }
    if (!metrics)
        metrics = value_scalar(arena, DEFAULT_METRICS, (ConfigLocation){.file = "metrics"});
    if (strcasecmp(metrics->text, "off") == 0 || strcasecmp(metrics->text, "false") == 0)
        return;
    if (parse_address(config, &config->metrics_address, metrics) && config->metrics_address.path)
        problems_add(problems, metrics->place, "metrics must be HOST:PORT or off");
}

static bool fail_unknown_pipeline(const Value *pipelines, const char *name, Error *error) {
    Text names = {0};
    for (size_t i = 0; i < pipelines->count; i++)
        text_list(&names, pipelines->items[i].key->text);
    return REFUSE(error, "there is no pipeline \"%.200s\"; the pipelines are: %s", name,
                  names.chars[0] ? names.chars : "none");
}

static void load_pipeline(Config *config, const ValueItem *given) {
    Environment environment = {
        config->memory_limit,
        {config->cache_folder ? config->cache_folder : cache_default_folder(&config->arena),
         config->cache_folder_limit ? config->cache_folder_limit : CACHE_DEFAULT_LIMIT},
        .load = config->load,
        .python = config->python};
    Pipeline *pipeline = &config->pipelines[config->pipeline_count++];
    pipeline_load(pipeline, given, &environment, &config->problems);
    pipeline->owner = &config->refcount;
}

// Closes the pipeline that was loaded last, and forgets the problems from `first` on, which are its own.
static void make_last_wait(Config *config, const ValueItem *given, size_t first) {
    WaitingPipeline *waiting = ARENA_PUSH(&config->arena, config->waiting, config->waiting_count);
    *waiting = (WaitingPipeline){given->key->text, given};
    error_format(&waiting->reason, ERROR_IO, "%s", config->problems.items[first].text);
    config->problems.count = first;
    pipeline_close(&config->pipelines[--config->pipeline_count]);
}

static void load_pipelines(Config *config, const char *only) {
    const Value *given = config->pipelines_given;
    Error error;
    if (given->kind != VALUE_MAP) {
        problems_add(&config->problems, given->place, "pipelines must map names to descriptions, not be %s",
                     value_describe(&config->arena, given));
        return;
    }
    if (only && !value_find(given, only)) {
        fail_unknown_pipeline(given, only, &error);
        problems_add(&config->problems, given->place, "%s", error.message);
    }
    config->load = ++load_count;
    config->pipelines = arena_alloc(&config->arena, given->count, sizeof(Pipeline));
    for (size_t i = 0; i < given->count; i++) {
        if (only && !value_is(given->items[i].key, only))
            continue;
        const Problems before = config->problems;
        load_pipeline(config, &given->items[i]);
        size_t found = config->problems.count - before.count;
        // A mistake in the file does not mend itself, and a command for one pipeline needs its data.
        if (config->on_missing_data == MISSING_DATA_WAIT && !only && found > 0 &&
            found == config->problems.source_count - before.source_count) {
            make_last_wait(config, &given->items[i], before.count);
            config->problems.may_pass = before.may_pass;
        }
    }
}

// Among the pipelines from `first` on. Those before it may be serving already.
static void share_caches(Config *config, size_t first) {
    PoolOptions options = config_pool_options(config);
    int64_t total = size_add(config->cache_bytes, pipelines_share_caches(config->pipelines + first,
                                                                         config->pipeline_count - first));
    if (total == config->cache_bytes ||
        total < config->memory_limit - budget_least_headroom(pool_headroom(&options))) {
        config->cache_bytes = total;
        return;
    }
    const Pipeline *last = &config->pipelines[config->pipeline_count - 1];
    while (!last->cache)
        last--;
    problems_add(&config->problems, last->cache->place,
                 "the caches take %s, which leaves no room for batches in the memory_limit of %s; raise it",
                 text_size(total).chars, text_size(config->memory_limit).chars);
}

static void destroy(RefCount *refcount) {
    Config *config = CONTAINER_OF(refcount, Config, refcount);
    for (size_t i = 0; i < config->pipeline_count; i++)
        if (config->pipelines[i].owner == refcount)
            pipeline_close(&config->pipelines[i]);
    if (config->earlier)
        config_release(config->earlier);
    else if (config->python)
        python_destroy(config->python);
    Arena arena = config->arena;
    arena_destroy(&arena);
}

Config *config_load(const ConfigSource *source) {
    Arena arena = {0};
    Config *config = ARENA_NEW(&arena, Config);
    *config = (Config){.refcount = {1, destroy}, .arena = arena, .problems.arena = &config->arena};
    Value *root = tree_read(source, &config->problems);
    if (root) {
        args_parse(config_args, root, "the configuration", config, &config->problems);
        if (source->configures_process)
            log_configure(config->log_level, config->log_format);
        placement_load(&config->placement, root, source->configures_process, &config->problems);
        config->threads = config->threads ? config->threads : host_cpu_count();
        config->memory_limit = config->memory_limit ? config->memory_limit : host_memory() / 4;
        parse_addresses(config);
        if (config->tls_given)
            tls_load(&config->tls, config->tls_given, &config->problems);
        config->python = python_create(config->python_given, root->place.folder, config->threads,
                                       config->memory_limit, &config->problems);
        python_set_checking(config->python, source->checks_functions);
        if (config->pipelines_given)
            load_pipelines(config, source->only_pipeline);
        python_set_checking(config->python, false);
        if (config->problems.count == 0)
            share_caches(config, 0);
    }
    problems_tidy(&config->problems);
    return config;
}

Config *config_retry(Config *earlier) {
    Arena arena = {0};
    Config *config = ARENA_NEW(&arena, Config);
    // Not the reference count, which other threads change.
    size_t settings = offsetof(Config, listen);
    *config = (Config){
        .refcount = {1, destroy}, .earlier = earlier, .arena = arena, .problems.arena = &config->arena};
    memcpy((char *)config + settings, (const char *)earlier + settings, sizeof *config - settings);
    refcount_retain(&earlier->refcount);
    config->pipelines = arena_alloc(&config->arena, config->pipelines_given->count, sizeof(Pipeline));
    memcpy(config->pipelines, earlier->pipelines, earlier->pipeline_count * sizeof(Pipeline));
    config->load = ++load_count;
    config->waiting = NULL;
    config->waiting_count = 0;
    for (size_t i = 0; i < earlier->waiting_count; i++) {
        load_pipeline(config, earlier->waiting[i].given);
        if (config->problems.count == 0)
            share_caches(config, config->pipeline_count - 1);
        if (config->problems.count > 0)
            make_last_wait(config, earlier->waiting[i].given, 0);
    }
    return config;
}

WaitingPipeline *config_find_waiting(const Config *config, const char *name) {
    for (size_t i = 0; i < config->waiting_count; i++)
        if (strcmp(config->waiting[i].name, name) == 0)
            return &config->waiting[i];
    return NULL;
}

void config_release(Config *config) {
    refcount_release(&config->refcount);
}

const Pipeline *config_find(const Config *config, const char *name, Error *error) {
    for (size_t i = 0; i < config->pipeline_count; i++)
        if (strcmp(config->pipelines[i].name, name) == 0)
            return &config->pipelines[i];
    const WaitingPipeline *waiting = config_find_waiting(config, name);
    if (waiting)
        error_format(error, ERROR_IO, "pipeline %s is waiting for its data: %s", name,
                     waiting->reason.message);
    else
        fail_unknown_pipeline(config->pipelines_given, name, error);
    return NULL;
}

PoolOptions config_pool_options(const Config *config) {
    return (PoolOptions){(int)config->threads, config->io, config->memory_limit,
                         config->placement.pin_threads};
}

uint64_t config_startup_hash(const Config *config) {
    const char *texts[] = {config->metrics_address.text, config->socket_group, config->tls.key ? "tls" : NULL,
                           config->tls.client_ca ? "client_ca" : NULL};
    uint64_t hash = mix64(mix64(mix64(mix64(config->threads) + config->memory_limit) + config->cpu) +
                          16 * (uint64_t)config->jpeg_decoder + config->io) +
                    placement_hash(&config->placement);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        hash = text_hash(texts[i] ? texts[i] : "", hash);
    for (size_t i = 0; i < config->address_count; i++)
        hash = text_hash(config->addresses[i].text, hash);
    return hash;
}
