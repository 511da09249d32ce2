// Claims addresses, with messages that say why one cannot be had.
#pragma once

#include "base/error.h"
#include "config/address.h"

// These return a listening, non-blocking descriptor, or -1.
int sockets_listen_tcp(const Address *address, Error *error);
// A name that starts with @ is in the abstract namespace. A stale socket file is replaced.
int sockets_listen_unix(const char *name, Error *error);

// gRPC unlinks a live socket, so take this lock first. Returns its descriptor, or -1.
int sockets_lock_path(const char *path, bool is_for_group, Error *error);
void sockets_unlock_path(const char *path, int lock);

// Lets a group, and no other user, connect to the socket at `path` and to the one beside it.
bool sockets_grant(const char *path, const char *group, Error *error);
