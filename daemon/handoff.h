// Hands a stream's shared memory to its client over a Unix socket, against a one-use token.
#pragma once

#include <uv.h>

#include "base/error.h"
#include "base/list.h"

enum { TOKEN_BYTES = 16 };

typedef struct {
    List in_offers;
    uint8_t token[TOKEN_BYTES];
    int descriptor; // stays its owner's
} Offer;

typedef struct {
    uv_loop_t *loop;
    char abstract_name[48]; // without its leading NUL
    List offers, listeners, connections;
    int connection_count;
} Handoff;

// Listens in the abstract namespace, which clients that come over TCP can reach from the same host.
// Needs `handoff_close` also after a failure.
bool handoff_init(Handoff *handoff, uv_loop_t *loop, Error *error);

// Listens beside a gRPC socket, which also works from another container.
bool handoff_listen_beside(Handoff *handoff, const char *path, Error *error);

void handoff_close(Handoff *handoff);

bool handoff_offer(Handoff *handoff, Offer *offer, int descriptor, Error *error);

// Accepts a zeroed offer, and one that was taken.
void handoff_withdraw(Offer *offer);
