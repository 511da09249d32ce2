// The CPUs and the NUMA nodes that the daemon keeps to.
#pragma once

#include "base/args.h"

typedef struct {
    Texts cpus, numa_nodes;
    bool pin_threads;
} Placement;

// Checks the lists. With `apply`, confines this thread and those that it starts.
void placement_load(const Placement *placement, const Value *root, bool apply, Problems *problems);

uint64_t placement_hash(const Placement *placement);
