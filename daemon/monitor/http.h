// The monitoring pages, served from the libuv loop.
#pragma once

#include "daemon/service/state.h"

typedef struct {
    struct MHD_Daemon *server;
    uv_poll_t events;
    uv_timer_t timeout;
    List connections; // oldest first
    int connection_count;
} Http;

// `tls` may be NULL.
bool http_start(Http *http, uv_loop_t *loop, const Address *address, const Tls *tls, ServiceState *service,
                Error *error);

// Now and then.
void http_tick(Http *http);

// Accepts one that is zeroed or failed to start.
void http_close(Http *http);
