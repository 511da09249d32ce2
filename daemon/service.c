#include "daemon/service.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "daemon/health.h"
#include "daemon/session.h"

enum { STALL_SECONDS = 10, STALL_REPEAT_SECONDS = 60 };

static void pump_all(uv_async_t *handle) {
    LIST_EACH (node, &CONTAINER_OF(handle, Service, has_batches)->sessions)
        session_pump(CONTAINER_OF(node, Session, in_sessions)->call);
}

Ledger *service_ledger(Service *service, const char *name) {
    for (size_t i = 0; i < service->ledger_count; i++)
        if (strcmp(service->ledgers[i]->name, name) == 0)
            return service->ledgers[i];
    Ledger *ledger = ARENA_NEW(&service->arena, Ledger);
    ledger->name = arena_strdup(&service->arena, name);
    return *ARENA_PUSH(&service->arena, service->ledgers, service->ledger_count) = ledger;
}

void service_configure(Service *service, Config *config) {
    shared_retain(&config->shared);
    if (service->config)
        config_release(service->config);
    service->config = config;
    service->config_count++;
    // So that a pipeline's metrics exist before its first stream.
    for (size_t i = 0; i < config->pipeline_count; i++)
        service_ledger(service, config->pipelines[i].name);
}

bool service_init(Service *service, uv_loop_t *loop, Config *config, Pool *pool, Error *error) {
    *service = (Service){.pool = pool, .started_ns = clock_now(), .started_at = time(NULL)};
    list_init(&service->sessions);
    list_init(&service->health_watchers);
    uv_async_init(loop, &service->has_batches, pump_all);
    service_configure(service, config);
    return handoff_init(&service->handoff, loop, error);
}

void service_take_snapshots(Service *service) {
    LIST_EACH (node, &service->sessions) {
        Session *session = CONTAINER_OF(node, Session, in_sessions);
        history_add(&session->history, &(Snapshot){clock_now(), session_stats(session)});
        if (session->history.still_seconds % STALL_REPEAT_SECONDS == STALL_SECONDS)
            log_warning("pipeline %s: the stream for %s has made no sample for %s; storage may be hanging",
                        session->ledger->name, session->client.chars,
                        text_duration((double)session->history.still_seconds).chars);
    }
}

void service_drain(Service *service, void (*on_drained)(void *service)) {
    service->is_draining = true;
    service->on_drained = on_drained;
    health_announce(service);
    LIST_EACH (node, &service->sessions)
        stream_cancel_asked(CONTAINER_OF(node, Session, in_sessions)->stream);
    pump_all(&service->has_batches);
    if (list_is_empty(&service->sessions))
        on_drained(service);
}

void service_close(Service *service) {
    assert(list_is_empty(&service->sessions));
    handoff_close(&service->handoff);
    uv_close((uv_handle_t *)&service->has_batches, NULL);
    arena_destroy(&service->arena);
    config_release(service->config);
}
