// A byte that picks a method, and then what happens to one call: each event's kind, length and bytes.
// This stands in for daemon/rpc/calls.c, so the real handlers run without gRPC's transport.
#include <sys/un.h>
#include <unistd.h>

#include "daemon/monitor/report.h"
#include "daemon/rpc/reflection.h"
#include "daemon/service/health.h"
#include "daemon/service/service.h"
#include "daemon/service/session.h"
#include "tests/fuzz/fuzz.h"

enum { REQUEST, SOCKET_BYTES, REPLY_SENT, PAUSE, LAST_REQUEST, EVENT_KINDS };
enum { MAX_EVENTS = 32, PAUSE_US = 200 };

static const char settings[] =
    "{memory_limit: 2MiB, pipelines: {"
    "a: {source: {format: synthetic, count: 50, size: 4}, batch_size: 8, shuffle: true,"
    "    fields: {label: , image: {transforms: [{space_to_depth: 2}, {transpose: HWCN}]}}},"
    "b: {source: {format: synthetic, count: 50, size: 4, classes: 3}, batch_size: 8, repeats: 2,"
    "    mix: {classes: 3, mixup: 1, cutmix: 1},"
    "    shuffle: {partitions: 4, window: 1MiB}, remainder: drop,"
    "    fields: {label: , image: }}}}";

static ServiceState service;

struct Call {
    const Method *method;
    void *state;
    RefCount *lender;
    int socket;
    bool is_sending, is_finished, has_request, has_last_request;
};

void *call_state(Call *call) {
    return call->state;
}

void *call_context(Call *call) {
    (void)call;
    return &service;
}

const char *call_peer(Call *call) {
    (void)call;
    return "peer";
}

bool call_is_sending(const Call *call) {
    return call->is_sending;
}

bool call_is_finished(const Call *call) {
    return call->is_finished;
}

void call_finish(Call *call, grpc_status_code status, const char *message) {
    assert(status == GRPC_STATUS_OK || message[0]);
    call->is_finished = true;
}

void call_send(Call *call, const ProtobufCMessage *reply) {
    assert(!call->is_sending && protobuf_c_message_check(reply));
    uint8_t *bytes = malloc(protobuf_c_message_get_packed_size(reply) + 1);
    protobuf_c_message_pack(reply, bytes);
    free(bytes);
    call->is_sending = true;
}

void call_send_lent(Call *call, Bytes head, Bytes tail, RefCount *lender) {
    assert(!call->is_sending && head.size > 0 && tail.size > 0);
    refcount_retain(call->lender = lender);
    call->is_sending = true;
}

static void end_sending(Call *call) {
    if (call->lender)
        refcount_release(call->lender);
    call->lender = NULL;
    call->is_sending = false;
}

static void deliver(Call *call, Bytes bytes) {
    ProtobufCMessage *request =
        protobuf_c_message_unpack(call->method->request, NULL, bytes.size, bytes.data);
    if (!request)
        return;
    call->has_request = true;
    call->method->on_request(call, request);
    protobuf_c_message_free_unpacked(request, NULL);
}

static void write_to_socket(Call *call, Bytes bytes) {
    if (call->socket < 0) {
        struct sockaddr_un address = {AF_UNIX};
        const char *end = stpcpy(address.sun_path + 1, service.shm_socket.abstract_name);
        call->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
        if (connect(call->socket, (struct sockaddr *)&address, end - (const char *)&address) != 0)
            abort();
        send(call->socket, ((Session *)call->state)->offer.token, TOKEN_BYTES, MSG_NOSIGNAL);
    }
    send(call->socket, bytes.data, bytes.size, MSG_NOSIGNAL);
}

static void happen(Call *call, uint64_t kind, Bytes bytes) {
    const Method *method = call->method;
    bool may_send = !call->has_last_request && !(method->takes_turns && call->is_sending);
    if (kind == REQUEST && may_send) {
        deliver(call, bytes);
    } else if (kind == SOCKET_BYTES && method == &session_stream) {
        write_to_socket(call, bytes);
    } else if (kind == REPLY_SENT && call->is_sending) {
        end_sending(call);
        if (method->on_sent)
            method->on_sent(call);
    } else if (kind == PAUSE) {
        usleep(PAUSE_US);
    } else if (kind == LAST_REQUEST && may_send && call->has_request && method->on_last_request) {
        call->has_last_request = true;
        method->on_last_request(call);
    }
    uv_run(uv_default_loop(), UV_RUN_NOWAIT);
}

static void start_service(void) {
    Config *config =
        config_load(&(ConfigSource){fuzz_write_data((Bytes){(const uint8_t *)settings, strlen(settings)})});
    Error error;
    signal(SIGPIPE, SIG_IGN);
    if (config->problems.count > 0 ||
        !service_init(&service, uv_default_loop(), config,
                      pool_create(&(PoolOptions){1, IO_PREAD, config->memory_limit}, &error), &error))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const Method *const methods[] = {&session_stream, &session_read, &report_status,
                                            &health_check,   &health_watch, &reflection_v1};
    if (!service.config)
        start_service();
    Bytes input = {data, size};
    Call call = {methods[fuzz_take(&input, 1) % COUNT_OF(methods)], .socket = -1};
    call.state = calloc(1, call.method->state_size + 1);
    for (int events = 0; events < MAX_EVENTS && input.size > 0 && !call.is_finished; events++) {
        uint64_t kind = fuzz_take(&input, 1) % EVENT_KINDS, length = fuzz_take(&input, 1);
        Bytes bytes = {input.data, min64((int64_t)length, (int64_t)input.size)};
        input = (Bytes){input.data + bytes.size, input.size - bytes.size};
        happen(&call, kind, bytes);
    }
    call.is_finished = true;
    if (call.method->on_end)
        call.method->on_end(&call);
    end_sending(&call);
    if (call.socket >= 0)
        close(call.socket);
    free(call.state);
    uv_run(uv_default_loop(), UV_RUN_NOWAIT);
    return 0;
}
