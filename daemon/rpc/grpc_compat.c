#include "daemon/rpc/grpc_compat.h"

#include <grpc/support/log.h>
#include <stdatomic.h>

#include "base/log.h"

// Versions without this macro log through Abseil, which C cannot redirect.
#ifdef GPR_ASSERT
static void log_line(gpr_log_func_args *line) {
    // Its errors are mostly a peer's, such as a failed handshake.
    log_message(line->severity == GPR_LOG_SEVERITY_ERROR ? LEVEL_WARNING : LEVEL_INFO, "gRPC: %s",
                line->message);
}
#endif

void grpc_compat_init(void) {
#ifdef GPR_ASSERT
    gpr_set_log_function(log_line);
#endif
    grpc_init();
}

void grpc_compat_set_certificate(NextCertificate *next, const Tls *tls) {
    // gRPC aborts without an authority, even on a port that asks clients for no certificate.
    grpc_ssl_server_certificate_config *config =
        tls ? grpc_ssl_server_certificate_config_create(
                  tls->client_ca ? tls->client_ca : tls->certificate,
                  &(grpc_ssl_pem_key_cert_pair){tls->key, tls->certificate}, 1)
            : NULL;
    grpc_ssl_server_certificate_config_destroy(atomic_exchange(&next->config, config));
}

// Runs before each handshake, on any thread. gRPC takes what it is given.
static grpc_ssl_certificate_config_reload_status
take_certificate(void *next, grpc_ssl_server_certificate_config **config) {
    *config = atomic_exchange(&((NextCertificate *)next)->config, NULL);
    return *config ? GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW : GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
}

bool grpc_compat_listen(grpc_server *server, const char *address, const Tls *tls, NextCertificate *next) {
    grpc_server_credentials *credentials = NULL;
    if (tls) {
        grpc_compat_set_certificate(next, tls);
        credentials = grpc_ssl_server_credentials_create_with_options(
            grpc_ssl_server_credentials_create_options_using_config_fetcher(
                tls->client_ca ? GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY
                               : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE,
                take_certificate, next));
    }
#ifdef GRPC_BEFORE_1_45
    int port = tls ? grpc_server_add_secure_http2_port(server, address, credentials)
                   : grpc_server_add_insecure_http2_port(server, address);
#else
    credentials = tls ? credentials : grpc_insecure_server_credentials_create();
    int port = grpc_server_add_http2_port(server, address, credentials);
#endif
    if (credentials)
        grpc_server_credentials_release(credentials);
    return port != 0;
}

grpc_channel *grpc_compat_connect(const char *address, const char *authority,
                                  grpc_ssl_pem_key_cert_pair *identity) {
    grpc_channel_args settings = {1,
                                  &(grpc_arg){.type = GRPC_ARG_INTEGER, .key = GRPC_ARG_ENABLE_HTTP_PROXY}};
    grpc_channel_credentials *credentials =
        authority ? grpc_ssl_credentials_create(authority, identity, NULL, NULL) : NULL;
#ifdef GRPC_BEFORE_1_45
    grpc_channel *channel = authority ? grpc_secure_channel_create(credentials, address, &settings, NULL)
                                      : grpc_insecure_channel_create(address, &settings, NULL);
#else
    credentials = authority ? credentials : grpc_insecure_credentials_create();
    grpc_channel *channel = grpc_channel_create(address, credentials, &settings);
#endif
    if (credentials)
        grpc_channel_credentials_release(credentials);
    return channel;
}

ProtobufCMessage *grpc_compat_unpack(const ProtobufCMessageDescriptor *type, grpc_byte_buffer *buffer) {
    grpc_byte_buffer_reader reader;
    if (!grpc_byte_buffer_reader_init(&reader, buffer))
        return NULL;
    grpc_slice bytes = grpc_byte_buffer_reader_readall(&reader);
    ProtobufCMessage *message =
        protobuf_c_message_unpack(type, NULL, GRPC_SLICE_LENGTH(bytes), GRPC_SLICE_START_PTR(bytes));
    grpc_slice_unref(bytes);
    grpc_byte_buffer_reader_destroy(&reader);
    return message;
}
