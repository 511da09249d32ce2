#include "daemon/rpc/rpc.h"

#include <grpc/compression.h>
#include <grpc/support/alloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/list.h"
#include "base/text.h"
#include "base/xalloc.h"
#include "daemon/rpc/grpc_compat.h"
#include "daemon/rpc/sockets.h"

enum { MAX_REQUEST_BYTES = 1024 * 1024, STOP_GRACE_MS = 500, MAX_CALLS = 2048, FIRST_REQUEST_SECONDS = 5 };
enum { SPARE_BRIEF_CALLS = 64 };

// One batch of operations. The queue's thread lists it when it completes, and the loop runs `done`.
typedef struct Operation {
    List in_completed;
    void (*done)(struct Operation *operation);
    bool succeeded;
} Operation;

struct Call {
    RpcServer *server;
    List in_calls;
    grpc_call *handle;
    grpc_call_details details;
    grpc_metadata_array metadata;
    char *peer; // once it has begun
    int64_t begun_ns;
    const Method *method;
    void *state;

    Operation accepting, receiving, sending, finishing, closing;
    int pending;
    grpc_byte_buffer *received, *reply;
    int cancelled_by_peer; // written by gRPC, on any thread
    bool has_sent_headers, is_closed, has_request, awaits_turn, is_finished, has_ended;
    grpc_status_code status;
    grpc_slice message;
};

struct RpcServer {
    grpc_server *handle;
    grpc_completion_queue *queue;
    const Method *const *methods;
    void *context;
    List calls;
    int call_count;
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
    bool is_started, is_stopping, has_stopped;
};

static void *watch_queue(void *untyped) {
    RpcServer *server = untyped;
    for (;;) {
        grpc_event event =
            grpc_completion_queue_next(server->queue, gpr_inf_future(GPR_CLOCK_MONOTONIC), NULL);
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
    if (server->has_stopped && list_is_empty(&server->calls)) {
        uv_close((uv_handle_t *)&server->wake, NULL);
        uv_close((uv_handle_t *)&server->stop_deadline, NULL);
        server->on_stopped(server->context);
    }
}

static void start(Call *call, Operation *operation, void (*done)(Operation *), grpc_op op) {
    grpc_op ops[] = {{.op = GRPC_OP_SEND_INITIAL_METADATA}, op};
    bool with_headers = !call->has_sent_headers &&
                        (op.op == GRPC_OP_SEND_MESSAGE || op.op == GRPC_OP_SEND_STATUS_FROM_SERVER);
    call->has_sent_headers |= with_headers;
    call->pending++;
    operation->done = done;
    if (grpc_call_start_batch(call->handle, ops + !with_headers, 1 + with_headers, operation, NULL) !=
        GRPC_CALL_OK)
        abort(); // only a misuse of the API gets here
}

// Every completion ends here.
static void settle(Call *call) {
    if (call->is_finished && !call->has_ended) {
        call->has_ended = true;
        if (call->state && call->method->on_end)
            call->method->on_end(call);
    }
    if (--call->pending > 0)
        return;
    list_remove(&call->in_calls);
    call->server->call_count--;
    if (call->handle)
        grpc_call_unref(call->handle);
    grpc_call_details_destroy(&call->details);
    grpc_metadata_array_destroy(&call->metadata);
    grpc_slice_unref(call->message);
    gpr_free(call->peer);
    free(call->state);
    free(call);
}

static void on_finished(Operation *operation) {
    settle(CONTAINER_OF(operation, Call, finishing));
}

static void send_status(Call *call) {
    start(call, &call->finishing, on_finished,
          (grpc_op){
              .op = GRPC_OP_SEND_STATUS_FROM_SERVER,
              .data.send_status_from_server = {.status = call->status, .status_details = &call->message}});
}

void call_finish(Call *call, grpc_status_code status, const char *message) {
    if (call->is_finished)
        return;
    char escaped[2048];
    text_escape(escaped, sizeof escaped, message);
    call->is_finished = true;
    call->status = status;
    call->message = grpc_slice_from_copied_string(escaped);
    if (!call->reply)
        send_status(call);
}

static void on_closed(Operation *operation) {
    Call *call = CONTAINER_OF(operation, Call, closing);
    call->is_finished = true;
    call->is_closed = true;
    settle(call);
}

static void on_received(Operation *operation);

static void receive(Call *call) {
    call->awaits_turn = call->method->takes_turns && call->reply;
    if (!call->is_finished && !call->awaits_turn)
        start(call, &call->receiving, on_received,
              (grpc_op){.op = GRPC_OP_RECV_MESSAGE, .data.recv_message.recv_message = &call->received});
}

static void deliver(Call *call, grpc_byte_buffer *buffer) {
    ProtobufCMessage *request = grpc_compat_unpack(call->method->request, buffer);
    if (!request) {
        Text message = {0};
        text_append(&message, "the request is not a valid %s", call->method->request->name);
        call_finish(call, GRPC_STATUS_INVALID_ARGUMENT, message.chars);
        return;
    }
    call->has_request = true;
    call->method->on_request(call, request);
    protobuf_c_message_free_unpacked(request, NULL);
    receive(call);
}

static void on_received(Operation *operation) {
    Call *call = CONTAINER_OF(operation, Call, receiving);
    grpc_byte_buffer *buffer = call->received;
    call->received = NULL;
    if (!call->is_finished && buffer)
        deliver(call, buffer);
    else if (!call->has_request)
        call_finish(call, GRPC_STATUS_INVALID_ARGUMENT, "the call had no request");
    else if (!call->is_finished && call->method->on_last_request)
        call->method->on_last_request(call);
    if (buffer)
        grpc_byte_buffer_destroy(buffer);
    settle(call);
}

static void on_sent(Operation *operation) {
    Call *call = CONTAINER_OF(operation, Call, sending);
    grpc_byte_buffer_destroy(call->reply);
    call->reply = NULL;
    if (call->is_finished && !call->is_closed)
        send_status(call);
    else if (!operation->succeeded)
        call_finish(call, GRPC_STATUS_UNAVAILABLE, "the reply could not be sent");
    else if (!call->is_finished && call->method->on_sent)
        call->method->on_sent(call);
    if (call->awaits_turn)
        receive(call);
    settle(call);
}

static void send_slices(Call *call, grpc_slice *slices, size_t count) {
    assert(!call->reply);
    if (!call->is_finished) {
        call->reply = grpc_raw_byte_buffer_create(slices, count);
        start(call, &call->sending, on_sent,
              (grpc_op){.op = GRPC_OP_SEND_MESSAGE, .data.send_message.send_message = call->reply});
    }
    for (size_t i = 0; i < count; i++)
        grpc_slice_unref(slices[i]);
}

void call_send(Call *call, const ProtobufCMessage *reply) {
    grpc_slice bytes = grpc_slice_malloc(protobuf_c_message_get_packed_size(reply));
    protobuf_c_message_pack(reply, GRPC_SLICE_START_PTR(bytes));
    send_slices(call, &bytes, 1);
}

static void give_back(void *lender) {
    refcount_release(lender);
}

void call_send_lent(Call *call, Bytes head, Bytes tail, RefCount *lender) {
    refcount_retain(lender);
    grpc_slice slices[] = {grpc_slice_from_copied_buffer((const char *)head.data, head.size),
                           grpc_slice_new_with_user_data((void *)tail.data, tail.size, give_back, lender)};
    send_slices(call, slices, COUNT_OF(slices));
}

static void accept_next(RpcServer *server);

static void begin(Call *call) {
    RpcServer *server = call->server;
    call->peer = grpc_call_get_peer(call->handle);
    call->begun_ns = clock_now();
    for (const Method *const *method = server->methods; *method; method++)
        if (grpc_slice_str_cmp(call->details.method, (*method)->path) == 0)
            call->method = *method;
    call->state = call->method ? calloc(1, call->method->state_size + 1) : NULL;
    // In a batch of its own, so that a client's death is noticed whatever else is under way.
    start(call, &call->closing, on_closed,
          (grpc_op){.op = GRPC_OP_RECV_CLOSE_ON_SERVER,
                    .data.recv_close_on_server.cancelled = &call->cancelled_by_peer});
    if (server->is_stopping)
        call_finish(call, GRPC_STATUS_UNAVAILABLE, "the daemon is stopping");
    else if (server->call_count >
             MAX_CALLS + (call->method && call->method->is_brief ? SPARE_BRIEF_CALLS : 0))
        call_finish(call, GRPC_STATUS_RESOURCE_EXHAUSTED, "the daemon has too many calls open");
    else if (!call->method)
        call_finish(call, GRPC_STATUS_UNIMPLEMENTED, "this daemon has no such method");
    else if (!call->state)
        call_finish(call, GRPC_STATUS_RESOURCE_EXHAUSTED, "out of memory");
    else
        receive(call);
}

static void on_accepted(Operation *operation) {
    Call *call = CONTAINER_OF(operation, Call, accepting);
    if (!call->server->is_stopping)
        accept_next(call->server);
    if (operation->succeeded)
        begin(call);
    settle(call);
}

static void accept_next(RpcServer *server) {
    Call *call = xalloc(sizeof *call);
    *call =
        (Call){.server = server, .pending = 1, .accepting.done = on_accepted, .message = grpc_empty_slice()};
    list_append(&server->calls, &call->in_calls);
    server->call_count++;
    grpc_call_details_init(&call->details);
    grpc_metadata_array_init(&call->metadata);
    grpc_server_request_call(server->handle, &call->handle, &call->details, &call->metadata, server->queue,
                             server->queue, &call->accepting);
}

void rpc_expire_silent_calls(RpcServer *server) {
    LIST_EACH (node, &server->calls) {
        Call *call = CONTAINER_OF(node, Call, in_calls);
        if (call->peer && !call->has_request &&
            clock_now() - call->begun_ns > FIRST_REQUEST_SECONDS * NS_PER_SECOND)
            call_finish(call, GRPC_STATUS_DEADLINE_EXCEEDED,
                        "the call sent no request in its first 5 seconds");
    }
}

void *call_state(Call *call) {
    return call->state;
}

void *call_context(Call *call) {
    return call->server->context;
}

const char *call_peer(Call *call) {
    return call->peer;
}

bool call_is_sending(const Call *call) {
    return call->reply != NULL;
}

bool call_is_finished(const Call *call) {
    return call->is_finished;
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
    *server = (RpcServer){create_server(), grpc_completion_queue_create_for_next(NULL), methods, context,
                          .lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&server->calls);
    list_init(&server->completed);
    grpc_server_register_completion_queue(server->handle, server->queue, NULL);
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
    return grpc_compat_listen(server->handle, address->text, tls, next) ||
           FAIL(error, ERROR_IO, "cannot listen on %s", address->text);
}

void rpc_renew_tls(RpcServer *server, const Tls *tls) {
    for (size_t i = 0; i < server->certificate_count; i++)
        grpc_compat_set_certificate(server->certificates[i], tls);
}

void rpc_start(RpcServer *server) {
    server->is_started = true;
    grpc_server_start(server->handle);
    accept_next(server);
}

static void on_stopped(Operation *operation) {
    CONTAINER_OF(operation, RpcServer, stopping)->has_stopped = true;
}

static void cancel_calls(uv_timer_t *timer) {
    grpc_server_cancel_all_calls(CONTAINER_OF(timer, RpcServer, stop_deadline)->handle);
}

void rpc_stop(RpcServer *server, void (*done)(void *context)) {
    server->on_stopped = done;
    if (!server->is_started) // only a server that has started closes its ports
        rpc_start(server);
    server->is_stopping = true;
    LIST_EACH (node, &server->calls) {
        Call *call = CONTAINER_OF(node, Call, in_calls);
        if (call->peer)
            call_finish(call, GRPC_STATUS_UNAVAILABLE, "the daemon is stopping");
    }
    server->stopping.done = on_stopped;
    grpc_server_shutdown_and_notify(server->handle, server->queue, &server->stopping);
    uv_timer_start(&server->stop_deadline, cancel_calls, STOP_GRACE_MS, 0);
}

void rpc_destroy(RpcServer *server) {
    grpc_server_destroy(server->handle);
    grpc_completion_queue_shutdown(server->queue);
    pthread_join(server->thread, NULL);
    grpc_completion_queue_destroy(server->queue);
    grpc_shutdown_blocking();
    rpc_renew_tls(server, NULL);
    arena_destroy(&server->arena);
    free(server);
}
