// The Infeed service: joins calls to streams. For the loop's thread.
#pragma once

#include "config/config.h"
#include "daemon/handoff.h"
#include "daemon/rpc.h"

// What the streams of one pipeline name have done.
typedef struct {
    const char *name;
    Stats ended; // of those that have ended
} Ledger;

typedef struct {
    Config *config;
    Pool *pool;
    Handoff handoff;
    List sessions;
    uv_async_t has_batches;
    Arena arena;
    Ledger **ledgers;
    size_t ledger_count;
} Service;

// One call of Read or Stream.
typedef struct {
    Call *call;
    Service *service;
    List in_sessions;
    Stream *stream;
    Ledger *ledger;
    bool shared_memory;
    Offer offer;

    uint64_t next_step, end_step; // what Read has still to ask for
    int64_t unanswered;
    bool has_last_request;
    struct Lease *sending;
    int64_t sent_bytes;
} Session;

extern const Method service_read, service_stream;

// Takes neither the configuration nor the pool. Needs `service_close` also after a failure.
bool service_init(Service *service, uv_loop_t *loop, Config *config, Pool *pool, Error *error);

// Closes its handles. Every session must have ended.
void service_close(Service *service);

// Ended and running streams together. Also counts the running ones.
Stats service_totals(Service *service, const Ledger *ledger, int64_t *stream_count);
