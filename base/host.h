// What this process may use of the machine.
#pragma once

#include "base/common.h"

// The CPUs in the affinity mask, or the cgroup's quota if that is less.
int host_cpu_count(void);

// RAM, or the cgroup's limit if that is less.
int64_t host_memory(void);
