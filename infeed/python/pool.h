// The worker processes of one configuration, for call.c. python.c keeps them.
#pragma once

#include <pthread.h>

#include "base/list.h"
#include "infeed/python/process.h"
#include "infeed/python/python.h"

struct Python {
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
};

// Of the whole daemon.
extern _Atomic int64_t python_death_count, python_cpu_ns;

// Waits for a free one, which may not have been started. The wait is bounded, since every call is.
Process *python_take_worker(Python *python);
void python_give_back(Python *python, Process *process);

// Where a call is repeated.
Process *python_checker(const Python *python);
