// The life of the Infeed service, and what it does to all its sessions at once. For the loop's thread.
#pragma once

#include "daemon/service/state.h"

// Does not take the pool. Needs `service_close` also after a failure.
bool service_init(ServiceState *service, uv_loop_t *loop, Config *config, Pool *pool, Error *error);

// Holds this configuration in the place of the last.
void service_configure(ServiceState *service, Config *config);

// Once a second.
void service_take_snapshots(ServiceState *service);

// Refuses new streams, and ends each running one when the batches that it has begun are delivered.
void service_drain(ServiceState *service, void (*on_drained)(void *service));

// Closes its handles. Every session must have ended.
void service_close(ServiceState *service);
