// The daemon's whole configuration, checked and with its datasets open.
#pragma once

#include "config/address.h"
#include "config/placement.h"
#include "config/tls.h"
#include "config/tree.h"
#include "infeed/pipeline.h"
#include "infeed/stream.h"

typedef struct {
    Shared shared;
    Arena arena;
    Problems problems;

    const Value *listen, *metrics, *tls_given, *pipelines_given;
    int64_t threads, memory_limit;
    int cpu, io, log_level, log_format;
    bool insecure;
    const char *socket_group, *cache_folder;
    int64_t cache_folder_limit;
    double drain_timeout;

    Placement placement;
    Tls tls;

    Address *addresses;
    size_t address_count;
    Address metrics_address; // has no text when off
    Pipeline *pipelines;
    size_t pipeline_count;
    int64_t cache_bytes; // of all their caches
} Config;

extern const Arg config_args[];

// Also opens the datasets. Always returns a configuration, which is usable only if it has no problems.
Config *config_load(const ConfigSource *source);
void config_release(Config *config);

// Fails with a list of the pipelines.
const Pipeline *config_find(const Config *config, const char *name, Error *error);

PoolOptions config_pool_options(const Config *config);

// Of the settings that a reload cannot change.
uint64_t config_startup_hash(const Config *config);
