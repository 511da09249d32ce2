#include "daemon/service/health.h"

#include <string.h>

#include "proto/grpc/health/v1/health.pb-c.h"

#define STATUS(name) GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__##name

typedef struct {
    Call *call;
    List in_watchers;
    bool knows_service;
    Grpc__Health__V1__HealthCheckResponse__ServingStatus told;
} Watcher;

static void tell_changes(Call *call) {
    Watcher *watcher = call_state(call);
    Grpc__Health__V1__HealthCheckResponse response = GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__INIT;
    response.status =
        ((ServiceState *)call_context(call))->is_draining ? STATUS(NOT_SERVING) : STATUS(SERVING);
    if (!watcher->knows_service)
        response.status = STATUS(SERVICE_UNKNOWN);
    if (response.status == watcher->told || call_is_sending(call))
        return;
    watcher->told = response.status;
    call_send(call, &response.base);
}

static bool knows(const ProtobufCMessage *request) {
    const char *service = ((const Grpc__Health__V1__HealthCheckRequest *)request)->service;
    return !service[0] || strcmp(service, "infeedd.v1.Infeed") == 0;
}

static void on_check(Call *call, const ProtobufCMessage *request) {
    bool is_known = knows(request);
    ((Watcher *)call_state(call))->knows_service = is_known;
    if (is_known)
        tell_changes(call);
    call_finish(call, is_known ? GRPC_STATUS_OK : GRPC_STATUS_NOT_FOUND,
                is_known ? "" : "there is no such service");
}

static void on_watch(Call *call, const ProtobufCMessage *request) {
    Watcher *watcher = call_state(call);
    if (watcher->call)
        return;
    *watcher = (Watcher){call, .knows_service = knows(request)};
    list_append(&((ServiceState *)call_context(call))->health_watchers, &watcher->in_watchers);
    tell_changes(call);
}

static void on_watch_end(Call *call) {
    Watcher *watcher = call_state(call);
    if (watcher->call)
        list_remove(&watcher->in_watchers);
}

void health_announce(ServiceState *service) {
    LIST_EACH (node, &service->health_watchers)
        tell_changes(CONTAINER_OF(node, Watcher, in_watchers)->call);
}

const Method health_check = {
    .path = "/grpc.health.v1.Health/Check",
    .request = &grpc__health__v1__health_check_request__descriptor,
    .state_size = sizeof(Watcher),
    .on_request = on_check,
    .is_brief = true,
};

const Method health_watch = {
    .path = "/grpc.health.v1.Health/Watch",
    .request = &grpc__health__v1__health_check_request__descriptor,
    .state_size = sizeof(Watcher),
    .on_request = on_watch,
    .on_sent = tell_changes,
    .on_end = on_watch_end,
};
