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

// `tls` may be NULL.
bool grpc_compat_listen(grpc_server *server, const char *address, const Tls *tls);

// Without `authority`, the channel is not encrypted. The client's `identity` may be NULL.
grpc_channel *grpc_compat_connect(const char *address, const char *authority,
                                  grpc_ssl_pem_key_cert_pair *identity);

// NULL if the bytes are not that message.
ProtobufCMessage *grpc_compat_unpack(const ProtobufCMessageDescriptor *type, grpc_byte_buffer *buffer);
