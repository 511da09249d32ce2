#include "daemon/service.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "daemon/messages.h"

// Well under the 4 MiB that a stock client accepts.
#define CHUNK_BYTES MIB

// A batch whose bytes gRPC is sending. A finished send does not mean that gRPC has let go of them.
typedef struct Lease {
    Shared shared;
    Stream *stream;
    const Batch *batch;
} Lease;

static void end_lease(Shared *shared) {
    Lease *lease = CONTAINER_OF(shared, Lease, shared);
    stream_release(lease->stream, lease->batch->slot);
    stream_unpin(lease->stream);
    free(lease);
}

static void fail(Session *session, grpc_status_code status, const Error *error) {
    if (session->ledger)
        log_warning("pipeline %s: the stream for %s ends: %s", session->ledger->name,
                    call_peer(session->call), error->message);
    else
        log_info("refused %s: %s", call_peer(session->call), error->message);
    call_finish(session->call, status, error->message);
}

static void send_chunk(Session *session) {
    Lease *lease = session->sending;
    int64_t total = stream_plan(session->stream)->batch_bytes,
            size = min64(CHUNK_BYTES, total - session->sent_bytes);
    messages_send_batch(session->call, lease->batch, session->sent_bytes, size, &lease->shared);
    session->sent_bytes += size;
    if (session->sent_bytes == total) {
        session->sending = NULL;
        shared_release(&lease->shared);
    }
}

static bool send_batch(Session *session, const Batch *batch, Error *error) {
    session->unanswered--;
    if (session->shared_memory) {
        messages_send_batch(session->call, batch, 0, 0, NULL);
        return true;
    }
    session->sending = malloc(sizeof(Lease));
    if (!session->sending)
        return FAIL_NO_MEMORY(error);
    *session->sending = (Lease){{1, end_lease}, session->stream, batch};
    session->sent_bytes = 0;
    stream_pin(session->stream);
    send_chunk(session);
    return true;
}

static bool ask(Session *session, uint64_t step, Error *error) {
    session->unanswered++;
    return stream_ask(session->stream, step, error);
}

static bool advance(Session *session, Error *error) {
    while (session->next_step < session->end_step &&
           session->unanswered < stream_memory(session->stream)->slot_count)
        if (!ask(session, session->next_step++, error))
            return false;
    if (call_is_sending(session->call))
        return true;
    if (session->sending) {
        send_chunk(session);
        return true;
    }
    const Batch *batch;
    NextStatus status = stream_next(session->stream, false, &batch, error);
    if (status == NEXT_READY)
        return send_batch(session, batch, error);
    // A client that has closed its side can release no more slots.
    if (status == NEXT_IDLE && session->has_last_request &&
        (session->unanswered == 0 || session->shared_memory))
        call_finish(session->call, GRPC_STATUS_OK, "");
    return status != NEXT_FAILED;
}

// Does whatever can be done now. Runs after every event.
static void pump(Call *call) {
    Session *session = call_state(call);
    Error error;
    if (session->stream && !call_is_finished(call) && !advance(session, &error))
        fail(session, messages_status(&error), &error);
}

static void pump_all(uv_async_t *handle) {
    LIST_EACH (node, &CONTAINER_OF(handle, Service, has_batches)->sessions)
        pump(CONTAINER_OF(node, Session, in_sessions)->call);
}

static void notify(void *service) {
    uv_async_send(&((Service *)service)->has_batches);
}

static Ledger *ledger_of(Service *service, const char *name) {
    for (size_t i = 0; i < service->ledger_count; i++)
        if (strcmp(service->ledgers[i]->name, name) == 0)
            return service->ledgers[i];
    Ledger *ledger = ARENA_NEW(&service->arena, Ledger);
    ledger->name = arena_printf(&service->arena, "%s", name);
    return *ARENA_PUSH(&service->arena, service->ledgers, service->ledger_count) = ledger;
}

static bool open_stream(Session *session, const Pipeline *pipeline, const Infeedd__V1__Open *open,
                        Error *error) {
    Service *service = session->service;
    StreamOptions options = {messages_read_open(open, pipeline), (int)min64(open->slot_count, INT32_MAX),
                             open->shared_memory, notify, service};
    session->stream = stream_open(service->pool, pipeline, &options, error);
    if (!session->stream)
        return false;
    session->ledger = ledger_of(service, pipeline->name);
    session->shared_memory = open->shared_memory;
    list_append(&service->sessions, &session->in_sessions);
    if (open->shared_memory &&
        !handoff_offer(&service->handoff, &session->offer, stream_descriptor(session->stream), error))
        return false;
    log_info("pipeline %s: a stream of %" PRId64 " rows a step opens for %s, over %s", pipeline->name,
             stream_plan(session->stream)->rows, call_peer(session->call),
             open->shared_memory ? "shared memory" : "gRPC");
    messages_send_opened(session);
    return true;
}

// `misuse` says what else is wrong with the request, if anything is.
static bool begin(Call *call, const Infeedd__V1__Open *open, const char *misuse) {
    Session *session = call_state(call);
    session->call = call;
    session->service = call_context(call);
    Error error;
    if (session->stream)
        misuse = "the stream is already open";
    else if (!open)
        misuse = "the first request must hold `open`";
    const Pipeline *pipeline = misuse ? NULL : config_find(session->service->config, open->pipeline, &error);
    if (pipeline && open_stream(session, pipeline, open, &error))
        return true;
    if (misuse)
        error_format(&error, ERROR_INVALID, "%s", misuse);
    fail(session, pipeline || misuse ? messages_status(&error) : GRPC_STATUS_NOT_FOUND, &error);
    return false;
}

static void on_read_request(Call *call, const ProtobufCMessage *message) {
    const Infeedd__V1__ReadRequest *request = (const Infeedd__V1__ReadRequest *)message;
    Session *session = call_state(call);
    if (!begin(call, request->open,
               request->open && request->open->shared_memory ? "shared memory needs the Stream call" : NULL))
        return;
    uint64_t count = stream_plan(session->stream)->step_count;
    session->next_step = request->start_step < count ? request->start_step : count;
    session->end_step = request->step_count && request->step_count < count - session->next_step
                            ? session->next_step + request->step_count
                            : count;
    session->has_last_request = true;
    pump(call);
}

static void on_stream_request(Call *call, const ProtobufCMessage *message) {
    const Infeedd__V1__StreamRequest *request = (const Infeedd__V1__StreamRequest *)message;
    Session *session = call_state(call);
    if ((request->open || !session->stream) && !begin(call, request->open, NULL))
        return;
    Error error;
    bool ok = true;
    for (size_t i = 0; ok && i < request->n_release_slots; i++)
        ok = (session->shared_memory && stream_release(session->stream, request->release_slots[i])) ||
             REFUSE(&error, "slot %" PRIu32 " cannot be released: the client does not hold it",
                    request->release_slots[i]);
    for (size_t i = 0; ok && i < request->n_steps; i++)
        ok = ask(session, request->steps[i], &error);
    if (!ok)
        fail(session, messages_status(&error), &error);
    pump(call);
}

static void on_last_request(Call *call) {
    ((Session *)call_state(call))->has_last_request = true;
    pump(call);
}

static void on_end(Call *call) {
    Session *session = call_state(call);
    if (!session->stream)
        return;
    Stats stats = stream_stats(session->stream);
    stats_add(&session->ledger->ended, &stats);
    log_info("pipeline %s: the stream for %s closes after %" PRId64 " batches", session->ledger->name,
             call_peer(call), stats.batches);
    list_remove(&session->in_sessions);
    handoff_withdraw(&session->offer);
    stream_close(session->stream);
    if (session->sending)
        shared_release(&session->sending->shared);
}

const Method service_read = {"/infeedd.v1.Infeed/Read", &infeedd__v1__read_request__descriptor,
                             sizeof(Session),           on_read_request,
                             .on_sent = pump,           .on_end = on_end};

const Method service_stream = {"/infeedd.v1.Infeed/Stream",
                               &infeedd__v1__stream_request__descriptor,
                               sizeof(Session),
                               on_stream_request,
                               on_last_request,
                               .on_sent = pump,
                               .on_end = on_end};

bool service_init(Service *service, uv_loop_t *loop, Config *config, Pool *pool, Error *error) {
    *service = (Service){.config = config, .pool = pool};
    list_init(&service->sessions);
    uv_async_init(loop, &service->has_batches, pump_all);
    for (size_t i = 0; i < config->pipeline_count; i++)
        ledger_of(service, config->pipelines[i].name);
    return handoff_init(&service->handoff, loop, error);
}

void service_close(Service *service) {
    assert(list_is_empty(&service->sessions));
    handoff_close(&service->handoff);
    uv_close((uv_handle_t *)&service->has_batches, NULL);
    arena_destroy(&service->arena);
}

Stats service_totals(Service *service, const Ledger *ledger, int64_t *stream_count) {
    Stats total = ledger->ended;
    *stream_count = 0;
    LIST_EACH (node, &service->sessions) {
        Session *session = CONTAINER_OF(node, Session, in_sessions);
        if (session->ledger == ledger) {
            Stats stats = stream_stats(session->stream);
            stats_add(&total, &stats);
            ++*stream_count;
        }
    }
    return total;
}
