// Users' own Python functions: loading one into a worker process, and calling it there.
//
// The thread that calls a function sleeps until a worker has answered. So it lends its core to that worker,
// and C and Python together use as many cores as there are threads.
#pragma once

#include "infeed/python/message.h"
#include "infeed/python/pool.h"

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

// Has a worker import the function. With `field_count` above 0, it takes and returns a dict. A built-in
// step gives its `script`, and a user's function NULL.
const PythonFunction *python_load(Python *python, const char *name, const char *script, const Value *args,
                                  const PythonField *fields, int field_count, Arena *arena, Error *error);

// For any thread. The function's draws come from the context's `random`.
bool python_call(PythonCall *call, SampleContext *context, Error *error);
