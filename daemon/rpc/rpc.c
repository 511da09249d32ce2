#include "daemon/rpc/rpc.h"

#include <grpc/compression.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/xalloc.h"
#include "daemon/rpc/calls.h"
#include "daemon/rpc/grpc_compat.h"
#include "daemon/rpc/sockets.h"

enum { MAX_REQUEST_BYTES = 1024 * 1024, STOP_GRACE_MS = 500 };

struct RpcServer {
    Calls calls;
    Arena arena;
    NextCertificate **certificates; // one for each port with TLS
    size_t certificate_count;

    pthread_t thread;
    pthread_mutex_t lock;
    List completed;
    uv_async_t wake;

    uv_timer_t stop_deadline;
    Operation stopping;
    void (*on_stopped)(void *context);
    bool is_started, has_stopped;
};

static void *watch_queue(void *untyped) {
    RpcServer *server = untyped;
    for (;;) {
        grpc_event event =
            grpc_completion_queue_next(server->calls.queue, gpr_inf_future(GPR_CLOCK_MONOTONIC), NULL);
        if (event.type == GRPC_QUEUE_SHUTDOWN)
            return NULL;
        Operation *operation = event.tag;
        pthread_mutex_lock(&server->lock);
        operation->succeeded = event.success;
        list_append(&server->completed, &operation->in_completed);
        uv_async_send(&server->wake); // under the lock, since the last completion closes the handle
        pthread_mutex_unlock(&server->lock);
    }
}

// Wake-ups merge, so this drains the whole list.
static void run_completions(uv_async_t *wake) {
    RpcServer *server = CONTAINER_OF(wake, RpcServer, wake);
    pthread_mutex_lock(&server->lock);
    while (!list_is_empty(&server->completed)) {
        Operation *operation = CONTAINER_OF(server->completed.next, Operation, in_completed);
        list_remove(&operation->in_completed);
        pthread_mutex_unlock(&server->lock);
        operation->done(operation);
        pthread_mutex_lock(&server->lock);
    }
    pthread_mutex_unlock(&server->lock);
    if (server->has_stopped && list_is_empty(&server->calls.list)) {
        uv_close((uv_handle_t *)&server->wake, NULL);
        uv_close((uv_handle_t *)&server->stop_deadline, NULL);
        server->on_stopped(server->calls.context);
    }
}

static grpc_arg setting(const char *key, int value) {
    return (grpc_arg){.type = GRPC_ARG_INTEGER, .key = (char *)key, .value.integer = value};
}

static grpc_server *create_server(void) {
    grpc_arg settings[] = {
        setting(GRPC_ARG_ALLOW_REUSEPORT, 0), // or a second daemon would silently share the port
        setting(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, MAX_REQUEST_BYTES),
        // That limit would hold for a request's compressed size alone.
        setting(GRPC_COMPRESSION_CHANNEL_ENABLED_ALGORITHMS_BITSET, 1 << GRPC_COMPRESS_NONE),
        setting(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, FIRST_REQUEST_SECONDS * 1000),
        // A trainer may ping an idle stream, or stop reading for many minutes to compile or to save.
        setting(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0),
        setting(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0),
        setting(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1),
        setting(GRPC_ARG_KEEPALIVE_TIME_MS, 10 * 60 * 1000),
        setting(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 60 * 60 * 1000),
    };
    return grpc_server_create(&(grpc_channel_args){COUNT_OF(settings), settings}, NULL);
}

RpcServer *rpc_create(uv_loop_t *loop, const Method *const *methods, void *context, Error *error) {
    grpc_compat_init();
    RpcServer *server = xalloc(sizeof *server);
    *server = (RpcServer){{create_server(), grpc_completion_queue_create_for_next(NULL), methods, context},
                          .lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&server->calls.list);
    list_init(&server->completed);
    grpc_server_register_completion_queue(server->calls.server, server->calls.queue, NULL);
    if (pthread_create(&server->thread, NULL, watch_queue, server) != 0) {
        error_format(error, ERROR_MEMORY, "cannot start a thread");
        return NULL;
    }
    pthread_setname_np(server->thread, "grpc-queue");
    uv_async_init(loop, &server->wake, run_completions);
    uv_timer_init(loop, &server->stop_deadline);
    return server;
}

bool rpc_listen(RpcServer *server, const Address *address, const Tls *tls, Error *error) {
    if (!address->path) { // gRPC does not say why it fails
        int trial = sockets_listen_tcp(address, error);
        if (trial < 0)
            return false;
        close(trial);
    }
    NextCertificate *next = tls ? ARENA_NEW(&server->arena, NextCertificate) : NULL;
    if (next)
        *ARENA_PUSH(&server->arena, server->certificates, server->certificate_count) = next;
    return grpc_compat_listen(server->calls.server, address->text, tls, next) ||
           FAIL(error, ERROR_IO, "cannot listen on %s", address->text);
}

void rpc_renew_tls(RpcServer *server, const Tls *tls) {
    for (size_t i = 0; i < server->certificate_count; i++)
        grpc_compat_set_certificate(server->certificates[i], tls);
}

void rpc_start(RpcServer *server) {
    server->is_started = true;
    grpc_server_start(server->calls.server);
    calls_accept_next(&server->calls);
}

void rpc_expire_silent_calls(RpcServer *server) {
    calls_expire_silent(&server->calls);
}

static void on_stopped(Operation *operation) {
    CONTAINER_OF(operation, RpcServer, stopping)->has_stopped = true;
}

static void cancel_calls(uv_timer_t *timer) {
    grpc_server_cancel_all_calls(CONTAINER_OF(timer, RpcServer, stop_deadline)->calls.server);
}

void rpc_stop(RpcServer *server, void (*done)(void *context)) {
    server->on_stopped = done;
    if (!server->is_started) // only a server that has started closes its ports
        rpc_start(server);
    calls_stop(&server->calls);
    server->stopping.done = on_stopped;
    grpc_server_shutdown_and_notify(server->calls.server, server->calls.queue, &server->stopping);
    uv_timer_start(&server->stop_deadline, cancel_calls, STOP_GRACE_MS, 0);
}

void rpc_destroy(RpcServer *server) {
    grpc_server_destroy(server->calls.server);
    grpc_completion_queue_shutdown(server->calls.queue);
    pthread_join(server->thread, NULL);
    grpc_completion_queue_destroy(server->calls.queue);
    grpc_shutdown_blocking();
    rpc_renew_tls(server, NULL);
    arena_destroy(&server->arena);
    free(server);
}
