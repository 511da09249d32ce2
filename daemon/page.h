#pragma once

#include "daemon/service.h"

// The status page: HTML that needs no script and no other file.
void page_write(Service *service, FILE *out);
