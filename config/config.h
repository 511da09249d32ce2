// The daemon's whole configuration: a YAML file, with flags laid over it.
#pragma once

#include "config/address.h"
#include "config/placement.h"
#include "config/tls.h"
#include "infeed/pipeline.h"
#include "infeed/stream.h"

// A flag, as the setting that it stands for.
typedef struct {
    const char *flag; // for messages
    const char *key;  // such as "pipelines.train.seed"
    const char *value;
    bool is_yaml;      // else plain text
    bool adds_to_list; // with other flags for the same key
} Override;

typedef struct {
    const char *file;
    const char *base_folder;   // where relative paths start, if not in the file's folder
    const char *only_pipeline; // loads no other
    Override *overrides;
    size_t override_count;
    bool configures_process; // the log and the placement, as soon as it can, so that indexing follows them
} ConfigSource;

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
