// The daemon's whole configuration, checked and with its datasets open.
#pragma once

#include "config/address.h"
#include "config/placement.h"
#include "config/tls.h"
#include "config/tree.h"
#include "infeed/engine/stream.h"
#include "infeed/pipeline/pipeline.h"
#include "infeed/python/python.h"

typedef enum { MISSING_DATA_FAIL, MISSING_DATA_WAIT } OnMissingData;

// A pipeline whose source could not be opened, under `on_missing_data: wait`.
typedef struct {
    const char *name;
    const ValueItem *given;
    Error reason;
} WaitingPipeline;

typedef struct Config {
    RefCount refcount;
    struct Config *earlier; // after a retry: it owns the settings, and the pipelines that had loaded
    Arena arena;
    Problems problems;

    const Value *listen, *metrics, *tls_given, *python_given, *pipelines_given;
    int64_t threads, memory_limit;
    int cpu, jpeg_decoder, io, log_level, log_format, on_missing_data;
    bool insecure;
    const char *socket_group, *cache_folder;
    int64_t cache_folder_limit;
    double drain_timeout;

    Placement placement;
    Tls tls;
    Python *python;

    int64_t load; // numbers the loads and retries of this process
    Address *addresses;
    size_t address_count;
    Address metrics_address; // has no text when off
    Pipeline *pipelines;
    size_t pipeline_count;
    WaitingPipeline *waiting; // these are not among `pipelines`
    size_t waiting_count;
    int64_t cache_bytes; // of all their caches
} Config;

extern const Arg config_args[];

// Also opens the datasets. Always returns a configuration, which is usable only if it has no problems.
Config *config_load(const ConfigSource *source);
void config_release(Config *config);

// Returns a configuration with the same settings, in which the waiting pipelines have been tried again. The
// file is not read again. Whatever is wrong with one of them becomes its reason to wait.
Config *config_retry(Config *earlier);

// NULL unless that pipeline waits for its data.
WaitingPipeline *config_find_waiting(const Config *config, const char *name);

// Fails with a list of the pipelines, or with ERROR_IO and the reason if that one is waiting.
const Pipeline *config_find(const Config *config, const char *name, Error *error);

PoolOptions config_pool_options(const Config *config);

// Of the settings that a reload cannot change.
uint64_t config_startup_hash(const Config *config);
