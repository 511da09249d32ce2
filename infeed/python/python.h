// Users' own Python functions, and the worker processes that run them.
//
// The thread that calls a function sleeps until a worker has answered. So it lends its core to that worker,
// and C and Python together use as many cores as there are threads.
#pragma once

#include "base/args.h"
#include "base/text.h"
#include "infeed/python/message.h"

typedef struct Python Python;

typedef struct PythonFunction {
    Python *python;
    const char *name;        // "module:function"
    const char *description; // for a worker, as JSON
    int number;
    uint64_t hash; // of its source file and arguments, or of what a built-in step has read
} PythonFunction;

// One field of the dict that a pipeline's `map` gets.
typedef struct {
    const char *name;
    bool is_sent;
} PythonField;

typedef struct {
    int64_t cpu_ns;  // of the worker
    int64_t wait_ns; // for a free worker, and for one that used no CPU meanwhile
} PythonTime;

typedef struct {
    const PythonFunction *function;
    Sample *arguments, *results; // the results are dense, and live in the context's scratch
    int argument_count, result_count;
    const atomic_bool *is_unwanted; // optional: ends a long call once it is true
    PythonTime time;
} PythonCall;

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

// Has a worker import the function. With `field_count` above 0, it takes and returns a dict. A built-in
// step gives its `script`, and a user's function NULL.
const PythonFunction *python_load(Python *python, const char *name, const char *script, const Value *args,
                                  const PythonField *fields, int field_count, Arena *arena, Error *error);

// For any thread. The function's draws come from the context's `random`.
bool python_call(PythonCall *call, SampleContext *context, Error *error);

// For any thread. Whether a call is waiting for a free worker.
bool python_has_queue(const Python *python);

// For any thread. Of the whole daemon.
PythonUsage python_usage(void);

// "2 Python workers in 70 MiB, after 12 s of CPU time; 1 died or timed out"
Text python_describe_usage(PythonUsage usage);
