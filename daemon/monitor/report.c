#include "daemon/monitor/report.h"

#include <string.h>

#include "base/clock.h"
#include "daemon/monitor/bottleneck.h"
#include "daemon/service/session.h"

// A shorter wait is usual for a bucket.
#define HANG_NS (3 * NS_PER_SECOND)

static void blame_hanging_reads(Infeedd__V1__StreamStatus *stream, Pool *pool, Arena *arena) {
    Stall stall = pool_stall(pool, stream->pipeline);
    if (stall.longest_ns < HANG_NS)
        return;
    Text advice = {0};
    text_append(&advice, "Check the disk or server: %s stalled, the oldest for %s, on %s",
                text_count(stall.reads, "read").chars, text_duration(clock_seconds(stall.longest_ns)).chars,
                stall.path.chars);
    char plain[2048];
    text_escape(plain, sizeof plain, advice.chars); // a path need not be UTF-8
    stream->bound_by = (char *)bound_names[BOUND_STORAGE];
    stream->stage = "";
    stream->advice = (char *)arena_strdup(arena, plain);
}

static Infeedd__V1__StreamStatus *describe(Session *session, Arena *arena) {
    Bottleneck bottleneck = bottleneck_of(session);
    Infeedd__V1__StreamStatus *stream = ARENA_NEW(arena, Infeedd__V1__StreamStatus);
    infeedd__v1__stream_status__init(stream);
    stream->id = session->id;
    stream->pipeline = (char *)session->totals->name;
    stream->client = session->client.chars;
    stream->shared_memory = session->shared_memory;
    stream->batches = session_stats(session).batches;
    stream->samples_per_second = bottleneck.samples_per_second;
    stream->client_wait_share = bottleneck.client_wait_share;
    stream->daemon_wait_share = bottleneck.daemon_wait_share;
    stream->bound_by = (char *)bound_names[bottleneck.bound];
    stream->stage = (char *)bottleneck.stage;
    stream->advice = (char *)bottleneck.advice;
    return stream;
}

static Infeedd__V1__PythonStatus *describe_python(Arena *arena) {
    PythonUsage usage = python_usage();
    if (usage.workers + usage.deaths == 0)
        return NULL;
    Infeedd__V1__PythonStatus *python = ARENA_NEW(arena, Infeedd__V1__PythonStatus);
    infeedd__v1__python_status__init(python);
    python->workers = usage.workers;
    python->resident_bytes = usage.resident_bytes;
    python->cpu_seconds = clock_seconds(usage.cpu_ns);
    python->deaths = usage.deaths;
    return python;
}

Text report_python(const Infeedd__V1__PythonStatus *python) {
    return python_describe_usage((PythonUsage){python->workers, (int64_t)python->resident_bytes,
                                               (int64_t)(python->cpu_seconds * NS_PER_SECOND),
                                               (int64_t)python->deaths});
}

Infeedd__V1__StatusReply report_build(ServiceState *service, Arena *arena) {
    Infeedd__V1__StatusReply reply = INFEEDD__V1__STATUS_REPLY__INIT;
    reply.version = INFEEDD_VERSION;
    reply.uptime_seconds = clock_seconds(clock_now() - service->started_ns);
    reply.draining = service->is_draining;
    reply.threads = pool_options(service->pool)->threads;
    reply.memory_used_bytes = budget_used(pool_budget(service->pool));
    reply.memory_limit_bytes = pool_budget(service->pool)->limit;
    reply.python = describe_python(arena);
    for (size_t i = 0; i < service->config->pipeline_count; i++)
        *ARENA_PUSH(arena, reply.pipelines, reply.n_pipelines) = (char *)service->config->pipelines[i].name;
    for (size_t i = 0; i < service->config->waiting_count; i++) {
        Infeedd__V1__WaitingPipeline *waiting = ARENA_NEW(arena, Infeedd__V1__WaitingPipeline);
        Text *reason = ARENA_NEW(arena, Text);
        text_escape(reason->chars, sizeof reason->chars, service->config->waiting[i].reason.message);
        infeedd__v1__waiting_pipeline__init(waiting);
        waiting->name = (char *)service->config->waiting[i].name;
        waiting->reason = reason->chars;
        *ARENA_PUSH(arena, reply.waiting_pipelines, reply.n_waiting_pipelines) = waiting;
    }
    LIST_EACH (node, &service->sessions)
        *ARENA_PUSH(arena, reply.streams, reply.n_streams) =
            describe(CONTAINER_OF(node, Session, in_sessions), arena);
    for (size_t i = 0; i < reply.n_streams; i++)
        if (reply.streams[i]->samples_per_second == 0 ||
            strcmp(reply.streams[i]->bound_by, bound_names[BOUND_STORAGE]) == 0)
            blame_hanging_reads(reply.streams[i], service->pool, arena);
    return reply;
}

Text report_summary(ServiceState *service) {
    int streams = 0, starved = 0;
    double rate = 0;
    LIST_EACH (node, &service->sessions) {
        const Session *session = CONTAINER_OF(node, Session, in_sessions);
        Bottleneck bottleneck = bottleneck_of(session);
        streams++;
        starved += bottleneck.bound != BOUND_TRAINER && bottleneck.bound != BOUND_STARTING;
        rate += bottleneck.samples_per_second;
    }
    Text line = {0};
    text_append(&line, "%s %s at %.0f samples a second, %d of them held back by the input%s",
                service->is_draining ? "Draining" : "Serving", text_count(streams, "stream").chars, rate,
                starved, service->reload_failed ? "; the last reload failed" : "");
    if (service->config->waiting_count > 0)
        text_append(&line, "; %s waiting for data",
                    text_count(service->config->waiting_count, "pipeline").chars);
    return line;
}

static void on_request(Call *call, const ProtobufCMessage *request) {
    (void)request;
    Arena arena = {0};
    Infeedd__V1__StatusReply reply = report_build(call_context(call), &arena);
    call_send(call, &reply.base);
    call_finish(call, GRPC_STATUS_OK, "");
    arena_destroy(&arena);
}

const Method report_status = {
    .path = "/infeedd.v1.Infeed/Status",
    .request = &infeedd__v1__status_request__descriptor,
    .on_request = on_request,
    .is_brief = true,
};
