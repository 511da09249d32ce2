// One call of Read or Stream: from its requests to a stream, and from that stream's batches to replies.
#pragma once

#include "daemon/rpc/rpc.h"
#include "daemon/service/history.h"
#include "daemon/service/state.h"

typedef struct {
    Call *call;
    ServiceState *service;
    List in_sessions;
    Stream *stream;
    PipelineTotals *totals;
    bool shared_memory;
    Offer offer;
    uint64_t id;
    Text client;

    History history;
    // The client's own account is better than the guess, which counts the time with nothing to send.
    int64_t opened_ns, reported_wait_ns, guessed_wait_ns, starved_since_ns;
    int64_t reported_copies;
    bool reports_waits, has_failed;

    uint64_t next_step, end_step; // what Read has still to ask for
    int64_t unanswered;
    bool has_last_request;
    struct Lease *sending;
    int64_t sent_bytes;
} Session;

extern const Method session_read, session_stream;

// Does whatever can be done now. Runs after every event.
void session_pump(Call *call);
Stats session_stats(Session *session);
