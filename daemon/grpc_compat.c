#include "daemon/grpc_compat.h"

bool grpc_compat_listen(grpc_server *server, const char *address, const Tls *tls) {
    grpc_server_credentials *credentials = NULL;
    if (tls)
        credentials = grpc_ssl_server_credentials_create_ex(
            tls->client_ca, &(grpc_ssl_pem_key_cert_pair){tls->key, tls->certificate}, 1,
            tls->client_ca ? GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY
                           : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE,
            NULL);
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
