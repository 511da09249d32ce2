#include "daemon/rpc/reflection.h"

#include <string.h>

#include "base/wire.h"
#include "proto/grpc/reflection/v1alpha/reflection.pb-c.h"

#define TYPE(name) Grpc__Reflection__V1alpha__##name
#define CONSTANT(name) GRPC__REFLECTION__V1ALPHA__##name

// A FileDescriptorSet of every file in proto/.
static const uint8_t descriptors[] = {
#include "proto/descriptors.inc"
};

enum { FILE_NAME = 1, FILE_PACKAGE = 2, FILE_SERVICE = 6, SERVICE_NAME = 1 };

// Each file has a package of its own, and imports no other.
static bool is_wanted(const TYPE(ServerReflectionRequest) * request, Bytes file) {
    bool by_name = request->message_request_case ==
                   CONSTANT(SERVER_REFLECTION_REQUEST__MESSAGE_REQUEST_FILE_BY_FILENAME);
    if (!by_name && request->message_request_case !=
                        CONSTANT(SERVER_REFLECTION_REQUEST__MESSAGE_REQUEST_FILE_CONTAINING_SYMBOL))
        return false;
    const char *wanted = by_name ? request->file_by_filename : request->file_containing_symbol;
    Bytes name = wire_find(file, by_name ? FILE_NAME : FILE_PACKAGE).bytes;
    return strncmp(wanted, (const char *)name.data, name.size) == 0 &&
           wanted[name.size] == (by_name ? '\0' : '.');
}

static void on_request(Call *call, const ProtobufCMessage *message) {
    TYPE(ServerReflectionRequest) *request = (TYPE(ServerReflectionRequest) *)message;
    TYPE(ServerReflectionResponse) response = CONSTANT(SERVER_REFLECTION_RESPONSE__INIT);
    TYPE(ListServiceResponse) services = CONSTANT(LIST_SERVICE_RESPONSE__INIT);
    TYPE(FileDescriptorResponse) files = CONSTANT(FILE_DESCRIPTOR_RESPONSE__INIT);
    TYPE(ErrorResponse) failure = CONSTANT(ERROR_RESPONSE__INIT);
    Arena arena = {0};
    Bytes unread = {descriptors, sizeof descriptors};
    for (WireField file; wire_field(&unread, &file);) {
        Bytes package = wire_find(file.bytes, FILE_PACKAGE).bytes,
              name = wire_find(wire_find(file.bytes, FILE_SERVICE).bytes, SERVICE_NAME).bytes;
        TYPE(ServiceResponse) *service = ARENA_NEW(&arena, TYPE(ServiceResponse));
        grpc__reflection__v1alpha__service_response__init(service);
        service->name =
            arena_printf(&arena, "%.*s.%.*s", (int)package.size, package.data, (int)name.size, name.data);
        *ARENA_PUSH(&arena, services.service, services.n_service) = service;
        if (is_wanted(request, file.bytes))
            *ARENA_PUSH(&arena, files.file_descriptor_proto, files.n_file_descriptor_proto) =
                (ProtobufCBinaryData){file.bytes.size, (uint8_t *)file.bytes.data};
    }
    response.original_request = request;
    if (request->message_request_case == CONSTANT(SERVER_REFLECTION_REQUEST__MESSAGE_REQUEST_LIST_SERVICES)) {
        response.message_response_case =
            CONSTANT(SERVER_REFLECTION_RESPONSE__MESSAGE_RESPONSE_LIST_SERVICES_RESPONSE);
        response.list_services_response = &services;
    } else if (files.n_file_descriptor_proto > 0) {
        response.message_response_case =
            CONSTANT(SERVER_REFLECTION_RESPONSE__MESSAGE_RESPONSE_FILE_DESCRIPTOR_RESPONSE);
        response.file_descriptor_response = &files;
    } else {
        failure.error_code = GRPC_STATUS_NOT_FOUND;
        failure.error_message = "there is no such file, symbol or extension";
        response.message_response_case =
            CONSTANT(SERVER_REFLECTION_RESPONSE__MESSAGE_RESPONSE_ERROR_RESPONSE);
        response.error_response = &failure;
    }
    call_send(call, &response.base);
    arena_destroy(&arena);
}

static void on_last_request(Call *call) {
    call_finish(call, GRPC_STATUS_OK, "");
}

#define METHOD(version)                                                                   \
    {                                                                                     \
        .path = "/grpc.reflection." version ".ServerReflection/ServerReflectionInfo",     \
        .request = &grpc__reflection__v1alpha__server_reflection_request__descriptor,     \
        .on_request = on_request, .on_last_request = on_last_request, .takes_turns = true \
    }

const Method reflection_v1 = METHOD("v1"), reflection_v1alpha = METHOD("v1alpha");
