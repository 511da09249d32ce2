// The parts of gRPC's C core that differ between the versions that distributions ship. It has no version
// macro.
#pragma once

#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#include <stdbool.h>
#include <stddef.h>

#if __has_include(<grpc/credentials.h>)
#include <grpc/credentials.h>
#endif

static inline bool grpc_compat_listen(grpc_server *server, const char *address) {
    grpc_server_credentials *credentials = grpc_insecure_server_credentials_create();
    int port = grpc_server_add_http2_port(server, address, credentials);
    grpc_server_credentials_release(credentials);
    return port != 0;
}
