// The Infeed service: joins calls to streams. For the loop's thread.
#pragma once

#include "config/config.h"
#include "daemon/handoff.h"
#include "daemon/rpc.h"
#include "daemon/verdict.h"

// What the streams of one pipeline name have done.
typedef struct {
    const char *name;
    Stats ended; // of those that have ended
} Ledger;

typedef struct {
    Config *config; // that new streams get
    Pool *pool;
    Handoff handoff;
    List sessions;
    uv_async_t has_batches;
    Arena arena;
    Ledger **ledgers;
    size_t ledger_count;
    List health_watchers;
    int64_t started_ns, started_at;
    int64_t opened_count, refused_count, config_count;
    bool is_draining, reload_failed;
    void (*on_drained)(void *service);
} Service;

// Does not take the pool. Needs `service_close` also after a failure.
bool service_init(Service *service, uv_loop_t *loop, Config *config, Pool *pool, Error *error);

// Holds this configuration in the place of the last.
void service_configure(Service *service, Config *config);

Ledger *service_ledger(Service *service, const char *name);

// Once a second.
void service_take_snapshots(Service *service);

// Refuses new streams, and ends each running one when the batches that it has begun are delivered.
void service_drain(Service *service, void (*on_drained)(void *service));

// Closes its handles. Every session must have ended.
void service_close(Service *service);
