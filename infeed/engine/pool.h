// The worker threads and the memory budget that all streams share.
#pragma once

#include "base/budget.h"
#include "infeed/engine/types.h"

// The part of the limit that streams leave to the workers.
int64_t pool_headroom(const PoolOptions *options);

Pool *pool_create(const PoolOptions *options, Error *error);
// Every stream must be closed, and every pipeline that filled a cache let go. Waits for pins, since gRPC
// may drop a batch on a thread of its own even after its shutdown. Accepts NULL. If a read hangs,
// the pool is left to the end of the process.
void pool_destroy(Pool *pool);
// Of all streams of that pipeline name, open or closed.
Stall pool_stall(Pool *pool, const char *pipeline);
const Budget *pool_budget(const Pool *pool);
const PoolOptions *pool_options(const Pool *pool);
