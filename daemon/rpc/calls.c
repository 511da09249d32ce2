#include "daemon/rpc/calls.h"

#include <grpc/support/alloc.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/xalloc.h"
#include "daemon/rpc/grpc_compat.h"

enum { MAX_CALLS = 2048, SPARE_BRIEF_CALLS = 64 };

struct Call {
    Calls *calls;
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
    call->calls->count--;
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

static void begin(Call *call) {
    Calls *calls = call->calls;
    call->peer = grpc_call_get_peer(call->handle);
    call->begun_ns = clock_now();
    for (const Method *const *method = calls->methods; *method; method++)
        if (grpc_slice_str_cmp(call->details.method, (*method)->path) == 0)
            call->method = *method;
    call->state = call->method ? calloc(1, call->method->state_size + 1) : NULL;
    // In a batch of its own, so that a client's death is noticed whatever else is under way.
    start(call, &call->closing, on_closed,
          (grpc_op){.op = GRPC_OP_RECV_CLOSE_ON_SERVER,
                    .data.recv_close_on_server.cancelled = &call->cancelled_by_peer});
    if (calls->is_stopping)
        call_finish(call, GRPC_STATUS_UNAVAILABLE, "the daemon is stopping");
    else if (calls->count > MAX_CALLS + (call->method && call->method->is_brief ? SPARE_BRIEF_CALLS : 0))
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
    if (!call->calls->is_stopping)
        calls_accept_next(call->calls);
    if (operation->succeeded)
        begin(call);
    settle(call);
}

void calls_accept_next(Calls *calls) {
    Call *call = xalloc(sizeof *call);
    *call =
        (Call){.calls = calls, .pending = 1, .accepting.done = on_accepted, .message = grpc_empty_slice()};
    list_append(&calls->list, &call->in_calls);
    calls->count++;
    grpc_call_details_init(&call->details);
    grpc_metadata_array_init(&call->metadata);
    grpc_server_request_call(calls->server, &call->handle, &call->details, &call->metadata, calls->queue,
                             calls->queue, &call->accepting);
}

void calls_expire_silent(Calls *calls) {
    LIST_EACH (node, &calls->list) {
        Call *call = CONTAINER_OF(node, Call, in_calls);
        if (call->peer && !call->has_request &&
            clock_now() - call->begun_ns > FIRST_REQUEST_SECONDS * NS_PER_SECOND)
            call_finish(call, GRPC_STATUS_DEADLINE_EXCEEDED,
                        "the call sent no request in its first 5 seconds");
    }
}

void calls_stop(Calls *calls) {
    calls->is_stopping = true;
    LIST_EACH (node, &calls->list) {
        Call *call = CONTAINER_OF(node, Call, in_calls);
        if (call->peer)
            call_finish(call, GRPC_STATUS_UNAVAILABLE, "the daemon is stopping");
    }
}

void *call_state(Call *call) {
    return call->state;
}

void *call_context(Call *call) {
    return call->calls->context;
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
