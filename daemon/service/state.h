// What the calls of the Infeed service share, and what the monitor reads. For the loop's thread.
#pragma once

#include "config/config.h"
#include "daemon/rpc/shm_socket.h"
#include "infeed/engine/stats.h"

// What the streams of one pipeline name have done.
typedef struct {
    const char *name;
    Stats ended; // of those that have ended
} PipelineTotals;

typedef struct {
    Config *config; // that new streams get
    Pool *pool;
    ShmSocket shm_socket;
    List sessions;
    uv_async_t has_batches;
    Arena arena;
    PipelineTotals **pipeline_totals;
    size_t pipeline_totals_count;
    List health_watchers;
    int64_t started_ns, started_at;
    int64_t opened_count, refused_count, config_count;
    bool is_draining, reload_failed;
    void (*on_drained)(void *service);
} ServiceState;

// Adds them if the name is new.
PipelineTotals *state_totals(ServiceState *service, const char *name);
