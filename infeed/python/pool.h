// The worker processes of one configuration.
#pragma once

#include <pthread.h>

#include "base/args.h"
#include "base/list.h"
#include "base/text.h"
#include "infeed/python/process.h"

typedef struct Python {
    const Value *executable_given, *path;
    int64_t workers;
    double timeout;

    const char *executable, **folders;
    int64_t shared_bytes;
    atomic_int function_count;
    bool is_checking;
    bool is_scarce; // there are fewer workers than threads
    List in_all;

    Process *processes; // the workers, and then a spare that checks the results of a single one
    pthread_mutex_t lock;
    pthread_cond_t has_free;
    Process **free; // the last is taken first, so no more are started than are needed
    int64_t free_count;
    atomic_int waiting;
} Python;

typedef struct {
    int64_t workers, resident_bytes;
    int64_t cpu_ns, deaths; // since the daemon started
} PythonUsage;

extern const Arg python_args[];

// Reads the `python` key, which may be NULL, of a file in `folder`. Starts no process yet. The result lives
// in the problems' arena, and needs `python_destroy` once nobody calls it.
Python *python_create(const Value *given, const char *folder, int64_t threads, int64_t memory_limit,
                      Problems *problems);
void python_destroy(Python *python);

// While this is on, every call is repeated in the same worker and in another, and fails if the results
// differ. Only one thread may call meanwhile.
void python_set_checking(Python *python, bool is_checking);

// For any thread. Whether a call is waiting for a free worker.
bool python_has_queue(const Python *python);

// For any thread. Of the whole daemon.
PythonUsage python_usage(void);

// "2 Python workers in 70 MiB, after 12 s of CPU time; 1 died or timed out"
Text python_describe_usage(PythonUsage usage);

// Of the whole daemon.
extern _Atomic int64_t python_death_count, python_cpu_ns;

// Waits for a free one, which may not have been started. The wait is bounded, since every call is.
Process *python_take_worker(Python *python);
void python_give_back(Python *python, Process *process);

// Where a call is repeated.
Process *python_checker(const Python *python);
