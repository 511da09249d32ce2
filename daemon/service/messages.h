// Between the wire's messages and the engine's types.
#pragma once

#include "daemon/rpc/rpc.h"
#include "daemon/rpc/shm_socket.h"
#include "infeed/engine/stream.h"
#include "proto/infeedd/v1/infeed.pb-c.h"

// Points into `open`.
PlanRequest messages_read_open(const Infeedd__V1__Open *open, const Pipeline *pipeline);

// `offer` is that of the shared memory, or NULL.
bool messages_send_opened(Call *call, Stream *stream, const ShmSocket *shm_socket, const Offer *offer,
                          Error *error);

// Says which slot of the shared memory holds the batch.
bool messages_announce_batch(Call *call, Offer *offer, const Batch *batch, Error *error);

void messages_send_chunk(Call *call, const Batch *batch, int64_t offset, int64_t size, RefCount *lender);

grpc_status_code messages_status(const Error *error);
