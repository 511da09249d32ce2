#include "config/config.h"

#include <string.h>
#include <strings.h>

#include "base/host.h"
#include "base/log.h"

#define DEFAULT_METRICS "127.0.0.1:7471"

const Arg config_args[] = {
    ARG(Config, listen, ARG_VALUE, "unix:PATH or HOST:PORT, or a list of them", .optional = true),
    ARG(Config, metrics, ARG_VALUE, "HOST:PORT for HTTP, or off (default " DEFAULT_METRICS ")",
        .optional = true),
    {"tls", ARG_VALUE, offsetof(Config, tls_given),
     .help = "certificate, key and client_ca, for every HOST:PORT in listen", .optional = true},
    ARG(Config, insecure, ARG_BOOL, "allows addresses beyond loopback without TLS", .fallback = "false"),
    ARG(Config, socket_group, ARG_TEXT, "the group that may use the Unix sockets", .optional = true),
    ARG(Config, drain_timeout, ARG_NUMBER, "seconds that a stop waits for batches under way", .fallback = "5",
        .min = 0, .max = 3600),
    ARG(Config, threads, ARG_INT, "workers; auto follows CPU affinity and the cgroup's quota",
        .fallback = "auto", .zero_word = "auto", .min = 1, .max = 4096),
    {"cpus", ARG_TEXTS, offsetof(Config, placement.cpus), "the only CPUs to run on, as in 0-27,56-83",
     .optional = true},
    {"numa_nodes", ARG_TEXTS, offsetof(Config, placement.numa_nodes),
     "the nodes whose CPUs and memory to use, as in 0 or 0-1", .optional = true},
    {"pin_threads", ARG_BOOL, offsetof(Config, placement.pin_threads), "gives each worker one CPU",
     .fallback = "false"},
    ARG(Config, memory_limit, ARG_SIZE, "auto is a quarter of RAM or of the cgroup's limit",
        .fallback = "auto", .zero_word = "auto", .min = MIB, .max = 1e15),
    ARG(Config, cache_folder, ARG_PATH,
        "for indexes and unpacked files; by default $CACHE_DIRECTORY or ~/.cache/infeedd", .optional = true),
    ARG(Config, cache_folder_limit, ARG_SIZE, "the most that is kept there; auto is 64GiB",
        .fallback = "auto", .zero_word = "auto", .min = 1, .max = 1e18),
    ARG(Config, cpu, ARG_CHOICE, "the kernels' instruction set", .fallback = "auto",
        .choices = cpu_level_names),
    ARG(Config, io, ARG_CHOICE, "how files are read", .fallback = "auto", .choices = io_method_names),
    ARG(Config, log_level, ARG_CHOICE, "the least that is logged", .fallback = "info",
        .choices = log_level_names),
    ARG(Config, log_format, ARG_CHOICE, "of a line of the log", .fallback = "text",
        .choices = log_format_names),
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
        listen = value_scalar(arena, address_default(arena), (Place){.file = "INFEEDD_ADDRESS"});
    for (size_t i = 0; i < value_length(listen); i++) {
        Address *address = ARENA_PUSH(arena, config->addresses, config->address_count);
        parse_address(config, address, value_at(listen, i));
    }
    if (!metrics)
        metrics = value_scalar(arena, DEFAULT_METRICS, (Place){.file = "metrics"});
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
    Environment environment = {
        config->memory_limit,
        {config->cache_folder ? config->cache_folder : cache_default_folder(&config->arena),
         config->cache_folder_limit ? config->cache_folder_limit : CACHE_DEFAULT_LIMIT}};
    config->pipelines = arena_alloc(&config->arena, given->count, sizeof(Pipeline));
    for (size_t i = 0; i < given->count; i++) {
        if (only && !value_is(given->items[i].key, only))
            continue;
        Pipeline *pipeline = &config->pipelines[config->pipeline_count++];
        pipeline_load(pipeline, &given->items[i], &environment, &config->problems);
        pipeline->owner = &config->shared;
    }
}

static void share_caches(Config *config) {
    PoolOptions options = config_pool_options(config);
    config->cache_bytes = pipelines_share_caches(config->pipelines, config->pipeline_count);
    if (config->cache_bytes < config->memory_limit - pool_headroom(&options))
        return;
    const Pipeline *last = &config->pipelines[config->pipeline_count - 1];
    while (!last->cache)
        last--;
    problems_add(&config->problems, last->cache->place,
                 "the caches take %s, which leaves no room for batches in the memory_limit of %s; raise it",
                 text_size(config->cache_bytes).chars, text_size(config->memory_limit).chars);
}

static void destroy(Shared *shared) {
    Config *config = CONTAINER_OF(shared, Config, shared);
    for (size_t i = 0; i < config->pipeline_count; i++)
        pipeline_close(&config->pipelines[i]);
    Arena arena = config->arena;
    arena_destroy(&arena);
}

Config *config_load(const ConfigSource *source) {
    Arena arena = {0};
    Config *config = ARENA_NEW(&arena, Config);
    *config = (Config){.shared = {1, destroy}, .arena = arena, .problems.arena = &config->arena};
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
        if (config->pipelines_given)
            load_pipelines(config, source->only_pipeline);
        if (config->problems.count == 0)
            share_caches(config);
    }
    problems_tidy(&config->problems);
    return config;
}

void config_release(Config *config) {
    shared_release(&config->shared);
}

const Pipeline *config_find(const Config *config, const char *name, Error *error) {
    for (size_t i = 0; i < config->pipeline_count; i++)
        if (strcmp(config->pipelines[i].name, name) == 0)
            return &config->pipelines[i];
    fail_unknown_pipeline(config->pipelines_given, name, error);
    return NULL;
}

PoolOptions config_pool_options(const Config *config) {
    return (PoolOptions){(int)config->threads, config->io, config->memory_limit,
                         config->placement.pin_threads};
}

uint64_t config_startup_hash(const Config *config) {
    const char *texts[] = {config->metrics_address.text, config->socket_group, config->tls.certificate,
                           config->tls.key, config->tls.client_ca};
    uint64_t hash =
        mix64(mix64(mix64(mix64(config->threads) + config->memory_limit) + config->cpu) + config->io) +
        placement_hash(&config->placement);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        hash = text_hash(texts[i] ? texts[i] : "", hash);
    for (size_t i = 0; i < config->address_count; i++)
        hash = text_hash(config->addresses[i].text, hash);
    return hash;
}
