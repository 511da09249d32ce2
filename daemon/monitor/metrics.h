#pragma once

#include "daemon/service/state.h"

// In Prometheus's text format.
void metrics_write(ServiceState *service, FILE *out);
