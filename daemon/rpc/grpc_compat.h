// The parts of gRPC's C core that differ between the versions that distributions ship. It has no version
// macro, so the Makefile says whether it is older than 1.45.
#pragma once

#include <grpc/byte_buffer_reader.h>
#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#include <protobuf-c/protobuf-c.h>

#if __has_include(<grpc/credentials.h>)
#include <grpc/credentials.h>
#endif

#include "config/tls.h"

// What a port will take up at its next handshake, if anything.
typedef struct {
    grpc_ssl_server_certificate_config *_Atomic config;
} NextCertificate;

// Starts gRPC, with its messages going to our log.
void grpc_compat_init(void);

// A NULL `tls` frees the one that was not taken up.
void grpc_compat_set_certificate(NextCertificate *next, const Tls *tls);

// `tls` and `next` may both be NULL. `next` must outlive the server.
bool grpc_compat_listen(grpc_server *server, const char *address, const Tls *tls, NextCertificate *next);

// Without `authority`, the channel is not encrypted. The client's `identity` may be NULL.
grpc_channel *grpc_compat_connect(const char *address, const char *authority,
                                  grpc_ssl_pem_key_cert_pair *identity);

// NULL if the bytes are not that message.
ProtobufCMessage *grpc_compat_unpack(const ProtobufCMessageDescriptor *type, grpc_byte_buffer *buffer);
