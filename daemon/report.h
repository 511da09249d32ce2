// The Status call.
#pragma once

#include "daemon/service.h"
#include "proto/infeedd/v1/infeed.pb-c.h"

extern const Method report_status;

// The streams are in the order of the service's sessions.
Infeedd__V1__StatusReply report_build(Service *service, Arena *arena);
