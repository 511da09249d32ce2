// Between the wire's messages and the engine's types.
#pragma once

#include "daemon/session.h"
#include "proto/infeedd/v1/infeed.pb-c.h"

// Points into `open`.
PlanRequest messages_read_open(const Infeedd__V1__Open *open, const Pipeline *pipeline);

bool messages_send_opened(Session *session, Error *error);

// Says which slot of the shared memory holds the batch.
bool messages_announce_batch(Session *session, const Batch *batch, Error *error);

void messages_send_chunk(Call *call, const Batch *batch, int64_t offset, int64_t size, Shared *lender);

grpc_status_code messages_status(const Error *error);
