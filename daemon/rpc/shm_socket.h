// Hands a stream's shared memory to its client over a Unix socket, against a one-use token.
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <uv.h>

#include "base/error.h"
#include "base/list.h"

enum { TOKEN_BYTES = 16 };

typedef struct Offer {
    int descriptor; // stays its owner's
    // Optional: keeps the socket, and takes each message that then comes. It has no data at the socket's end.
    void (*on_message)(struct Offer *offer, Bytes message);

    List in_offers;
    uint8_t token[TOKEN_BYTES];
    struct Socket *kept; // once the client has come
} Offer;

typedef struct {
    uv_loop_t *loop;
    char abstract_name[48]; // without its leading NUL
    List offers, listeners, connections;
    int connection_count;
} ShmSocket;

// Listens in the abstract namespace, which clients that come over TCP can reach from the same host.
// Needs `shm_socket_close` also after a failure.
bool shm_socket_init(ShmSocket *shm_socket, uv_loop_t *loop, Error *error);

// Listens beside a gRPC socket, which also works from another container.
bool shm_socket_listen_beside(ShmSocket *shm_socket, const char *path, Error *error);

void shm_socket_close(ShmSocket *shm_socket);

bool shm_socket_offer(ShmSocket *shm_socket, Offer *offer, Error *error);

// Through the kept socket.
bool shm_socket_send(Offer *offer, const ProtobufCMessage *message, Error *error);

// Accepts a zeroed offer, and one that was taken. Closes a kept socket.
void shm_socket_withdraw(Offer *offer);
