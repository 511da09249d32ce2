#include "daemon/service/service.h"

#include "base/clock.h"
#include "base/log.h"
#include "daemon/service/health.h"
#include "daemon/service/session.h"

enum { STALL_SECONDS = 10, STALL_REPEAT_SECONDS = 60 };

static void pump_all(uv_async_t *handle) {
    LIST_EACH (node, &CONTAINER_OF(handle, ServiceState, has_batches)->sessions)
        session_pump(CONTAINER_OF(node, Session, in_sessions)->call);
}

void service_configure(ServiceState *service, Config *config) {
    refcount_retain(&config->refcount);
    if (service->config)
        config_release(service->config);
    service->config = config;
    service->config_count += !config->earlier; // a retry is no reload
    // So that a pipeline's metrics exist before its first stream.
    for (size_t i = 0; i < config->pipeline_count; i++)
        state_totals(service, config->pipelines[i].name);
    for (size_t i = 0; i < config->waiting_count; i++)
        state_totals(service, config->waiting[i].name);
}

bool service_init(ServiceState *service, uv_loop_t *loop, Config *config, Pool *pool, Error *error) {
    *service = (ServiceState){.pool = pool, .started_ns = clock_now(), .started_at = time(NULL)};
    list_init(&service->sessions);
    list_init(&service->health_watchers);
    uv_async_init(loop, &service->has_batches, pump_all);
    service_configure(service, config);
    return shm_socket_init(&service->shm_socket, loop, error);
}

void service_take_snapshots(ServiceState *service) {
    LIST_EACH (node, &service->sessions) {
        Session *session = CONTAINER_OF(node, Session, in_sessions);
        history_add(&session->history, &(Snapshot){clock_now(), session_stats(session)});
        if (session->history.still_seconds % STALL_REPEAT_SECONDS == STALL_SECONDS)
            log_warning("pipeline %s: the stream for %s has made no sample for %s; %s", session->totals->name,
                        session->client.chars, text_duration((double)session->history.still_seconds).chars,
                        stream_plan(session->stream)->pipeline->fields.python
                            ? "a Python function may be slow to import or to run, or storage may be hanging"
                            : "storage may be hanging");
    }
}

void service_drain(ServiceState *service, void (*on_drained)(void *service)) {
    service->is_draining = true;
    service->on_drained = on_drained;
    health_announce(service);
    LIST_EACH (node, &service->sessions)
        stream_cancel_asked(CONTAINER_OF(node, Session, in_sessions)->stream);
    pump_all(&service->has_batches);
    if (list_is_empty(&service->sessions))
        on_drained(service);
}

void service_close(ServiceState *service) {
    assert(list_is_empty(&service->sessions));
    shm_socket_close(&service->shm_socket);
    uv_close((uv_handle_t *)&service->has_batches, NULL);
    arena_destroy(&service->arena);
    config_release(service->config);
}
