// A gRPC server whose calls are handled on the libuv loop. Everything here is for the loop's thread.
#pragma once

#include <uv.h>

#include "base/error.h"
#include "config/address.h"
#include "config/tls.h"
#include "daemon/rpc/method.h"

typedef struct RpcServer RpcServer;

// `methods` ends with NULL. Handlers find `context` through their call.
RpcServer *rpc_create(uv_loop_t *loop, const Method *const *methods, void *context, Error *error);
// `tls` may be NULL.
bool rpc_listen(RpcServer *server, const Address *address, const Tls *tls, Error *error);
// For new connections. Whether there is a `client_ca` must be as it was in `rpc_listen`.
void rpc_renew_tls(RpcServer *server, const Tls *tls);
void rpc_start(RpcServer *server);

// Now and then.
void rpc_expire_silent_calls(RpcServer *server);

// Ends every call as UNAVAILABLE. When the last is gone, closes its handles and runs `done`.
void rpc_stop(RpcServer *server, void (*done)(void *context));

// After the loop has ended. gRPC then holds no lent bytes.
void rpc_destroy(RpcServer *server);
