// Where the daemon listens: unix:PATH or HOST:PORT.
#pragma once

#include "base/value.h"

typedef struct {
    const char *text; // as gRPC takes it
    const char *path; // of a Unix socket, else NULL
    const char *host;
    int port;
    ConfigLocation place;
} Address;

// The socket that hands shared memory over has this after the gRPC socket's path.
#define SHM_SOCKET_SUFFIX ".shm"

bool address_parse(Address *address, const Value *given, Problems *problems);

// INFEEDD_ADDRESS, or else a socket in this user's runtime folder. The client makes the same choice.
const char *address_default(Arena *arena);

// A client that is not root takes the system's daemon if the user has none.
const char *address_default_for_client(Arena *arena);

bool address_is_local(const Address *address);
