// The Status call, and the same in one line.
#pragma once

#include "daemon/rpc/rpc.h"
#include "daemon/service/state.h"
#include "proto/infeedd/v1/infeed.pb-c.h"

extern const Method report_status;

// The streams are in the order of the service's sessions.
Infeedd__V1__StatusReply report_build(ServiceState *service, Arena *arena);

Text report_python(const Infeedd__V1__PythonStatus *python);

// The line that `systemctl status` shows.
Text report_summary(ServiceState *service);
