#include "daemon/service/session.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "daemon/service/messages.h"

// Well under the 4 MiB that a stock client accepts.
#define CHUNK_BYTES MIB

enum { MAX_CLIENT_NAME = 128 };

// A batch whose bytes gRPC is sending. A finished send does not mean that gRPC has let go of them.
typedef struct Lease {
    RefCount refcount;
    Stream *stream;
    const Batch *batch;
} Lease;

static void end_lease(RefCount *refcount) {
    Lease *lease = CONTAINER_OF(refcount, Lease, refcount);
    stream_release(lease->stream, lease->batch->slot);
    stream_unpin(lease->stream);
    free(lease);
}

static void fail(Session *session, grpc_status_code status, const Error *error) {
    session->has_failed = true;
    session->service->refused_count += !session->totals;
    if (session->totals)
        log_warning("pipeline %s: the stream for %s ends: %s", session->totals->name, session->client.chars,
                    error->message);
    else
        log_info("refused %s: %s", session->client.chars, error->message);
    call_finish(session->call, status, error->message);
}

static void send_chunk(Session *session) {
    Lease *lease = session->sending;
    int64_t total = stream_plan(session->stream)->batch_bytes,
            size = min64(CHUNK_BYTES, total - session->sent_bytes);
    messages_send_chunk(session->call, lease->batch, session->sent_bytes, size, &lease->refcount);
    session->sent_bytes += size;
    if (session->sent_bytes == total) {
        session->sending = NULL;
        refcount_release(&lease->refcount);
    }
}

static bool send_batch(Session *session, const Batch *batch, Error *error) {
    session->unanswered--;
    if (session->shared_memory)
        return messages_announce_batch(session->call, &session->offer, batch, error);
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
    return session->service->is_draining || stream_ask(session->stream, step, error);
}

static void note_starving(Session *session, bool is_starving) {
    int64_t now = clock_now();
    if (session->starved_since_ns)
        session->guessed_wait_ns += now - session->starved_since_ns;
    session->starved_since_ns = is_starving ? now : 0;
}

Stats session_stats(Session *session) {
    Stats stats = stream_stats(session->stream);
    note_starving(session, session->starved_since_ns != 0);
    stats.client_wait_ns = session->reports_waits ? session->reported_wait_ns : session->guessed_wait_ns;
    stats.client_copies = session->reported_copies;
    stats.errors = session->has_failed;
    return stats;
}

static void finish_if_done(Session *session) {
    bool is_answered = session->unanswered == 0 && session->next_step == session->end_step;
    // A client that has closed its side can release no more slots.
    if (session->has_last_request &&
        (is_answered || (session->shared_memory && !session->service->is_draining)))
        call_finish(session->call, GRPC_STATUS_OK, "");
    else if (session->service->is_draining)
        call_finish(session->call, GRPC_STATUS_UNAVAILABLE, "the daemon is stopping");
}

static bool advance(Session *session, Error *error) {
    while (session->next_step < session->end_step &&
           session->unanswered < stream_memory(session->stream)->slot_count)
        if (!ask(session, session->next_step++, error))
            return false;
    // A socket takes any number of replies at once.
    while (!call_is_sending(session->call) && (session->offer.kept || !session->offer.on_message)) {
        if (session->sending) {
            send_chunk(session);
            break;
        }
        const Batch *batch;
        NextStatus status = stream_next(session->stream, false, &batch, error);
        note_starving(session, status == NEXT_WORKING);
        if (status == NEXT_IDLE)
            finish_if_done(session);
        if (status != NEXT_READY)
            return status != NEXT_FAILED;
        if (!send_batch(session, batch, error))
            return false;
    }
    return true;
}

void session_pump(Call *call) {
    Session *session = call_state(call);
    Error error;
    if (session->stream && !call_is_finished(call) && !advance(session, &error))
        fail(session, messages_status(&error), &error);
}

static void notify(void *service) {
    uv_async_send(&((ServiceState *)service)->has_batches);
}

static void on_socket_message(Offer *offer, Bytes message);

static bool open_stream(Session *session, const Pipeline *pipeline, const Infeedd__V1__Open *open,
                        Error *error) {
    ServiceState *service = session->service;
    StreamOptions options = {messages_read_open(open, pipeline), (int)min64(open->slot_count, INT32_MAX),
                             open->shared_memory, notify, service};
    session->stream = stream_open(service->pool, pipeline, &options, error);
    if (!session->stream)
        return false;
    session->totals = state_totals(service, pipeline->name);
    session->shared_memory = open->shared_memory;
    list_append(&service->sessions, &session->in_sessions);
    session->id = ++service->opened_count;
    session->opened_ns = clock_now();
    session->offer =
        (Offer){stream_descriptor(session->stream),
                .on_message = open->shared_memory && open->continue_on_socket ? on_socket_message : NULL};
    if (open->shared_memory && !shm_socket_offer(&service->shm_socket, &session->offer, error))
        return false;
    log_info("pipeline %s: a stream of %s a step opens for %s, over %s", pipeline->name,
             text_count(stream_plan(session->stream)->rows, "row").chars, session->client.chars,
             open->shared_memory ? "shared memory" : "gRPC");
    return messages_send_opened(session->call, session->stream, &service->shm_socket,
                                open->shared_memory ? &session->offer : NULL, error);
}

// `misuse` says what else is wrong with the request, if anything is.
static bool begin(Call *call, const Infeedd__V1__Open *open, const char *misuse) {
    Session *session = call_state(call);
    session->call = call;
    session->service = call_context(call);
    if (session->service->is_draining) {
        call_finish(call, GRPC_STATUS_UNAVAILABLE, "the daemon is stopping");
        return false;
    }
    text_escape(session->client.chars, MAX_CLIENT_NAME,
                open && open->client_name[0] ? open->client_name : call_peer(call));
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
    if (pipeline || misuse)
        fail(session, messages_status(&error), &error);
    else // clients try again after UNAVAILABLE
        fail(session, error.kind == ERROR_IO ? GRPC_STATUS_UNAVAILABLE : GRPC_STATUS_NOT_FOUND, &error);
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
    session_pump(call);
}

static void on_stream_request(Call *call, const ProtobufCMessage *message) {
    const Infeedd__V1__StreamRequest *request = (const Infeedd__V1__StreamRequest *)message;
    Session *session = call_state(call);
    if ((request->open || !session->stream) && !begin(call, request->open, NULL))
        return;
    if (request->wait_report_case) {
        session->reports_waits = true;
        session->reported_copies = (int64_t)(request->copied_batches & UINT32_MAX); // sums cannot overflow
        // The count only ever grows, and never past the stream's age.
        uint64_t age = clock_now() - session->opened_ns;
        session->reported_wait_ns =
            max64(session->reported_wait_ns,
                  (int64_t)(request->waited_nanoseconds < age ? request->waited_nanoseconds : age));
    }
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
    session_pump(call);
}

static void on_socket_message(Offer *offer, Bytes message) {
    Call *call = CONTAINER_OF(offer, Session, offer)->call;
    ProtobufCMessage *request =
        message.data ? protobuf_c_message_unpack(session_stream.request, NULL, message.size, message.data)
                     : NULL;
    if (!request)
        call_finish(call, GRPC_STATUS_CANCELLED,
                    "the socket has closed, or has carried something other than a StreamRequest");
    else if (!call_is_finished(call))
        on_stream_request(call, request);
    if (request)
        protobuf_c_message_free_unpacked(request, NULL);
}

static void on_last_request(Call *call) {
    ((Session *)call_state(call))->has_last_request = true;
    session_pump(call);
}

static void on_end(Call *call) {
    Session *session = call_state(call);
    if (!session->stream)
        return;
    Stats stats = session_stats(session);
    stats_add(&session->totals->ended, &stats);
    log_info("pipeline %s: the stream for %s closes after %s", session->totals->name, session->client.chars,
             text_count(stats.batches, "batch").chars);
    list_remove(&session->in_sessions);
    shm_socket_withdraw(&session->offer);
    stream_close(session->stream);
    if (session->sending)
        refcount_release(&session->sending->refcount);
    if (session->service->is_draining && list_is_empty(&session->service->sessions))
        session->service->on_drained(session->service);
}

const Method session_read = {
    .path = "/infeedd.v1.Infeed/Read",
    .request = &infeedd__v1__read_request__descriptor,
    .state_size = sizeof(Session),
    .on_request = on_read_request,
    .on_sent = session_pump,
    .on_end = on_end,
};

const Method session_stream = {
    .path = "/infeedd.v1.Infeed/Stream",
    .request = &infeedd__v1__stream_request__descriptor,
    .state_size = sizeof(Session),
    .on_request = on_stream_request,
    .on_last_request = on_last_request,
    .on_sent = session_pump,
    .on_end = on_end,
};
