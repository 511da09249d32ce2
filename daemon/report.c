#include "daemon/report.h"

#include "base/clock.h"
#include "daemon/session.h"

static Infeedd__V1__StreamStatus *describe(Session *session, Arena *arena) {
    Verdict verdict = verdict_of(&session->history, session->shared_memory);
    Infeedd__V1__StreamStatus *stream = ARENA_NEW(arena, Infeedd__V1__StreamStatus);
    infeedd__v1__stream_status__init(stream);
    stream->id = session->id;
    stream->pipeline = (char *)session->ledger->name;
    stream->client = session->client.chars;
    stream->shared_memory = session->shared_memory;
    stream->batches = session_stats(session).batches;
    stream->samples_per_second = verdict.samples_per_second;
    stream->client_wait_share = verdict.client_wait_share;
    stream->daemon_wait_share = verdict.daemon_wait_share;
    stream->bound_by = (char *)bound_names[verdict.bound];
    stream->stage = (char *)verdict.stage;
    stream->advice = (char *)verdict.advice;
    return stream;
}

Infeedd__V1__StatusReply report_build(Service *service, Arena *arena) {
    Infeedd__V1__StatusReply reply = INFEEDD__V1__STATUS_REPLY__INIT;
    reply.version = INFEEDD_VERSION;
    reply.uptime_seconds = clock_seconds(clock_now() - service->started_ns);
    reply.draining = service->is_draining;
    reply.threads = pool_options(service->pool)->threads;
    reply.memory_used_bytes = budget_used(pool_budget(service->pool));
    reply.memory_limit_bytes = pool_budget(service->pool)->limit;
    for (size_t i = 0; i < service->config->pipeline_count; i++)
        *ARENA_PUSH(arena, reply.pipelines, reply.n_pipelines) = (char *)service->config->pipelines[i].name;
    LIST_EACH (node, &service->sessions)
        *ARENA_PUSH(arena, reply.streams, reply.n_streams) =
            describe(CONTAINER_OF(node, Session, in_sessions), arena);
    return reply;
}

static void on_request(Call *call, const ProtobufCMessage *request) {
    (void)request;
    Arena arena = {0};
    Infeedd__V1__StatusReply reply = report_build(call_context(call), &arena);
    call_send(call, &reply.base);
    call_finish(call, GRPC_STATUS_OK, "");
    arena_destroy(&arena);
}

const Method report_status = {"/infeedd.v1.Infeed/Status", &infeedd__v1__status_request__descriptor,
                              .on_request = on_request};
