// gRPC's standard health service.
#pragma once

#include "daemon/rpc/rpc.h"
#include "daemon/service/state.h"

extern const Method health_check, health_watch;

// Tells those who watch that the daemon has begun to drain.
void health_announce(ServiceState *service);
