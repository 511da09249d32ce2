// The `python` step. Whoever loads a pipeline gives it its function, and the evaluator of a row calls that.
#pragma once

#include "transforms/ops/op.h"

typedef struct {
    const char *function;
    const Value *args;
    const char *script; // of a built-in step, whose `load` makes the function; see worker.py
    const struct PythonFunction *loaded;
} PythonStep;

extern const Op op_python;
