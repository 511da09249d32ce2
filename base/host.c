#include "base/host.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Reads up to two numbers. "max", a negative number and a missing file all leave 0: no limit.
static void read_numbers(const char *folder, const char *name, int64_t numbers[2]) {
    char path[2 * PATH_MAX], line[64] = "", *rest;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file) {
        if (!fgets(line, sizeof line, file))
            line[0] = '\0';
        fclose(file);
    }
    numbers[0] = max64(strtoll(line, &rest, 10), 0);
    numbers[1] = max64(strtoll(rest, NULL, 10), 0);
}

typedef struct {
    int64_t cpus, memory;
} Limits;

static void apply_limits_in(const char *folder, Limits *limits) {
    int64_t quota[2], period[2], memory[2];
    read_numbers(folder, "cpu.max", quota);
    if (!quota[0]) {
        read_numbers(folder, "cpu.cfs_quota_us", quota);
        read_numbers(folder, "cpu.cfs_period_us", period);
        quota[1] = period[0];
    }
    if (quota[0] && quota[1])
        limits->cpus = min64(limits->cpus, ceil_div(quota[0], quota[1]));
    read_numbers(folder, "memory.max", memory);
    if (!memory[0])
        read_numbers(folder, "memory.limit_in_bytes", memory);
    if (memory[0])
        limits->memory = min64(limits->memory, memory[0]);
}

// The tightest limits of this process's cgroups, version 1 or 2, and of all their ancestors.
static Limits cgroup_limits(void) {
    static const char root[] = "/sys/fs/cgroup";
    Limits limits = {INT_MAX, INT64_MAX};
    char line[PATH_MAX - sizeof root - 1], folder[PATH_MAX];
    FILE *file = fopen("/proc/self/cgroup", "re");
    while (file && fgets(line, sizeof line, file)) {
        char *path = line;
        strsep(&path, ":");
        const char *controllers = strsep(&path, ":");
        if (!path)
            continue;
        snprintf(folder, sizeof folder, "%s/%s%s", root, controllers, strsep(&path, "\n"));
        for (; strlen(folder) >= strlen(root); *strrchr(folder, '/') = '\0')
            apply_limits_in(folder, &limits);
    }
    if (file)
        fclose(file);
    return limits;
}

int host_cpu_count(void) {
    cpu_set_t allowed;
    long count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                     : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)min64(count, cgroup_limits().cpus);
}

int64_t host_memory(void) {
    return min64(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), cgroup_limits().memory);
}
