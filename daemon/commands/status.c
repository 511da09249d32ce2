// `infeedd status`: asks a running daemon who is connected, how fast, and what holds each stream back.
#include <grpc/support/time.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/commands/command.h"
#include "daemon/monitor/bottleneck.h"
#include "daemon/monitor/report.h"
#include "daemon/rpc/grpc_compat.h"
#include "proto/infeedd/v1/infeed.pb-c.h"

enum { PATIENCE_SECONDS = 5, WATCH_SECONDS = 2 };

static bool read_pem_from(const char *variable, Arena *arena, const char **pem, Error *error) {
    const char *path = getenv(variable);
    return !path || !*path || tls_read_pem(path, arena, pem, error) || FAIL_AT(error, "%s", variable);
}

static grpc_channel *connect_to(const Address *address, Error *error) {
    Arena arena = {0};
    const char *authority = NULL;
    grpc_ssl_pem_key_cert_pair identity = {0};
    bool ok =
        address->path || (read_pem_from("INFEEDD_TLS_CA", &arena, &authority, error) &&
                          read_pem_from("INFEEDD_TLS_CERTIFICATE", &arena, &identity.cert_chain, error) &&
                          read_pem_from("INFEEDD_TLS_KEY", &arena, &identity.private_key, error));
    grpc_channel *channel =
        ok ? grpc_compat_connect(address->text, authority,
                                 identity.cert_chain && identity.private_key ? &identity : NULL)
           : NULL;
    arena_destroy(&arena);
    return channel;
}

static Infeedd__V1__StatusReply *ask(const Address *address, Error *error) {
    grpc_channel *channel = connect_to(address, error);
    if (!channel)
        return NULL;
    gpr_timespec deadline =
        gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), gpr_time_from_seconds(PATIENCE_SECONDS, GPR_TIMESPAN));
    grpc_completion_queue *queue = grpc_completion_queue_create_for_pluck(NULL);
    grpc_call *call = grpc_channel_create_call(channel, NULL, 0, queue,
                                               grpc_slice_from_static_string("/infeedd.v1.Infeed/Status"),
                                               NULL, deadline, NULL);
    grpc_byte_buffer *request = grpc_raw_byte_buffer_create(NULL, 0), *reply = NULL;
    grpc_metadata_array headers = {0}, trailers = {0};
    grpc_status_code status = GRPC_STATUS_UNKNOWN;
    grpc_slice details = grpc_empty_slice();
    grpc_op steps[] = {
        {.op = GRPC_OP_SEND_INITIAL_METADATA},
        {.op = GRPC_OP_SEND_MESSAGE, .data.send_message.send_message = request},
        {.op = GRPC_OP_SEND_CLOSE_FROM_CLIENT},
        {.op = GRPC_OP_RECV_INITIAL_METADATA, .data.recv_initial_metadata.recv_initial_metadata = &headers},
        {.op = GRPC_OP_RECV_MESSAGE, .data.recv_message.recv_message = &reply},
        {.op = GRPC_OP_RECV_STATUS_ON_CLIENT,
         .data.recv_status_on_client = {&trailers, &status, &details, NULL}},
    };
    if (grpc_call_start_batch(call, steps, COUNT_OF(steps), call, NULL) == GRPC_CALL_OK)
        grpc_completion_queue_pluck(queue, call, gpr_inf_future(GPR_CLOCK_MONOTONIC), NULL);
    ProtobufCMessage *result =
        reply ? grpc_compat_unpack(&infeedd__v1__status_reply__descriptor, reply) : NULL;
    if (!result && status != GRPC_STATUS_UNAVAILABLE && status != GRPC_STATUS_DEADLINE_EXCEEDED)
        error_format(error, ERROR_IO, "the daemon at %s refuses to answer: %.*s", address->text,
                     (int)GRPC_SLICE_LENGTH(details), GRPC_SLICE_START_PTR(details));
    else if (!result)
        error_format(error, ERROR_IO, "no daemon answers at %s (%.*s); give its address with --address",
                     address->text, (int)GRPC_SLICE_LENGTH(details), GRPC_SLICE_START_PTR(details));
    grpc_byte_buffer_destroy(request);
    grpc_byte_buffer_destroy(reply);
    grpc_slice_unref(details);
    grpc_metadata_array_destroy(&headers);
    grpc_metadata_array_destroy(&trailers);
    grpc_call_unref(call);
    grpc_channel_destroy(channel);
    grpc_completion_queue_shutdown(queue);
    grpc_completion_queue_destroy(queue);
    return (Infeedd__V1__StatusReply *)result;
}

static void print_status(const Infeedd__V1__StatusReply *status, const Address *address) {
    Text pipelines = {0};
    for (size_t i = 0; i < status->n_pipelines; i++)
        text_list(&pipelines, status->pipelines[i]);
    printf("infeedd %s at %s, %s %s: %" PRIu32 " threads, %s of %s in use\npipelines: %s\n",
           command_plain(status->version).chars, address->text,
           status->draining ? "draining after" : "up for", text_duration(status->uptime_seconds).chars,
           status->threads, text_size((int64_t)status->memory_used_bytes).chars,
           text_size((int64_t)status->memory_limit_bytes).chars, command_plain(pipelines.chars).chars);
    if (status->python)
        puts(report_python(status->python).chars);
    for (size_t i = 0; i < status->n_waiting_pipelines; i++)
        printf("pipeline %s is waiting for its data: %s\n",
               command_plain(status->waiting_pipelines[i]->name).chars,
               command_plain(status->waiting_pipelines[i]->reason).chars);
    if (status->n_streams == 0)
        puts("no streams");
    for (size_t i = 0; i < status->n_streams; i++) {
        const Infeedd__V1__StreamStatus *stream = status->streams[i];
        printf("\nstream %" PRIu64 ": %s for %s, over %s\n", stream->id,
               command_plain(stream->pipeline).chars, command_plain(stream->client).chars,
               stream->shared_memory ? "shared memory" : "gRPC");
        printf("  %.0f samples a second, %" PRIu64
               " batches; the client waits %.0f%% of the time, the daemon %.0f%%\n",
               stream->samples_per_second, stream->batches, 100 * stream->client_wait_share,
               100 * stream->daemon_wait_share);
        printf("  %s. %s\n", command_plain(bottleneck_text(stream->bound_by, stream->stage).chars).chars,
               command_plain(stream->advice).chars);
    }
}

static bool show(const Address *address, Error *error) {
    Infeedd__V1__StatusReply *status = ask(address, error);
    if (!status)
        return false;
    print_status(status, address);
    infeedd__v1__status_reply__free_unpacked(status, NULL);
    return true;
}

int command_status(const Invocation *invocation) {
    Arena arena = {0};
    Problems problems = {.arena = &arena};
    Address address;
    Error error;
    const char *text = invocation->address ? invocation->address : address_default_for_client(&arena);
    bool ok = address_parse(&address, value_scalar(&arena, text, (ConfigLocation){.file = "--address"}),
                            &problems) ||
              FAIL(&error, ERROR_INVALID, "%s", problems.items[0].text);
    grpc_compat_init();
    while (ok && invocation->watch) {
        fputs(isatty(STDOUT_FILENO) ? "\033[H\033[J" : "\n", stdout);
        if (!show(&address, &error))
            puts(command_plain(error.message).chars);
        fflush(stdout);
        sleep(WATCH_SECONDS);
    }
    ok = ok && show(&address, &error);
    grpc_shutdown_blocking();
    arena_destroy(&arena);
    return ok ? EXIT_SUCCESS : command_fail(&error);
}
