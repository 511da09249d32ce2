#pragma once

#include "daemon/service.h"

// In Prometheus's text format.
void metrics_write(Service *service, FILE *out);
