// The monitoring pages, served from the libuv loop.
#pragma once

#include "daemon/service.h"

typedef struct {
    struct MHD_Daemon *server;
    uv_poll_t events;
    uv_timer_t timeout;
} Http;

bool http_start(Http *http, uv_loop_t *loop, const Address *address, Service *service, Error *error);

// Accepts one that is zeroed or failed to start.
void http_close(Http *http);
