#include "config/placement.h"

#include <errno.h>
#include <numa.h>
#include <numaif.h>
#include <string.h>

#include "base/log.h"

// libnuma would print its own complaints about a list.
void numa_warn(int num, char *fmt, ...) { // NOLINT(readability-non-const-parameter)
    (void)num;
    (void)fmt;
}

static const char *joined(Texts list, Arena *arena) {
    const char *text = "";
    for (int i = 0; i < list.count; i++)
        text = arena_printf(arena, "%s%s%s", text, i ? "," : "", list.at[i]);
    return text;
}

// Memory is preferred on the first node, or else on the node of the thread that first touches it. A strict
// binding would have the daemon killed when a node is full.
static bool confine_to_nodes(struct bitmask *nodes) {
    if (numa_run_on_node_mask(nodes) != 0)
        return false;
    // Containers' seccomp profiles often forbid this call. The CPUs alone keep most memory on the node.
    if (numa_bitmask_weight(nodes) == 1 && set_mempolicy(MPOL_PREFERRED, nodes->maskp, nodes->size + 1) != 0)
        log_warning("numa_nodes keeps to the node's CPUs, but cannot ask for its memory (set_mempolicy: %s); "
                    "in a container, that may take the capability SYS_NICE",
                    strerror(errno));
    return true;
}

static bool confine_to_cpus(struct bitmask *cpus) {
    return numa_sched_setaffinity(0, cpus) == 0;
}

static void load_list(const Value *given, const char *key, Texts list, struct bitmask *(*parse)(const char *),
                      bool (*confine)(struct bitmask *), Problems *problems) {
    if (list.count == 0)
        return;
    const char *text = joined(list, problems->arena);
    struct bitmask *mask = parse(text);
    if (!mask || numa_bitmask_weight(mask) == 0)
        problems_add(problems, given->place,
                     "%s must list some that this process may use, as in 0-27,56; not \"%s\"", key, text);
    else if (confine && !confine(mask))
        problems_add(problems, given->place, "cannot keep to %s %s: %m", key, text);
    if (mask && *text) // libnuma answers "" with a mask of its own
        numa_bitmask_free(mask);
}

void placement_load(const Placement *placement, const Value *root, bool apply, Problems *problems) {
    load_list(value_get(root, "numa_nodes"), "numa_nodes", placement->numa_nodes, numa_parse_nodestring,
              apply ? confine_to_nodes : NULL, problems);
    load_list(value_get(root, "cpus"), "cpus", placement->cpus, numa_parse_cpustring,
              apply ? confine_to_cpus : NULL, problems);
}

uint64_t placement_hash(const Placement *placement) {
    uint64_t hash = placement->pin_threads;
    for (int i = 0; i < placement->cpus.count; i++)
        hash = text_hash(placement->cpus.at[i], hash);
    for (int i = 0; i < placement->numa_nodes.count; i++)
        hash = text_hash(placement->numa_nodes.at[i], mix64(hash + 1));
    return hash;
}
