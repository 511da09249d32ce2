#pragma once

#include "daemon/service/state.h"

// The status page: HTML that needs no script and no other file.
void page_write(ServiceState *service, FILE *out);
