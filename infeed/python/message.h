// What the daemon and a worker send each other. worker.py has the same layouts.
//
// A message is a header, followed by a description of each array or by text. The arrays' elements lie in the
// worker's shared memory.
#pragma once

#include "transforms/sample/sample.h"

enum { MESSAGE_MAX_ARRAYS = 64, MESSAGE_ALIGNMENT = 64 };

typedef struct {
    int32_t dtype, rank;
    int64_t offset;
    int64_t sizes[MAX_RANK];
} SharedArray;

typedef struct {
    int32_t function;
    int32_t count; // of the arrays; 0 loads the function, whose description is in the shared memory
    int64_t used;  // bytes of the shared memory
    uint64_t key[4];
    SharedArray arrays[MESSAGE_MAX_ARRAYS];
} PythonRequest;

typedef enum {
    REPLY_DONE,
    REPLY_NOT_LOADED, // load the function, and call it again
    REPLY_BAD_SAMPLE,
    REPLY_FAILED,
} ReplyStatus;

typedef struct {
    int32_t status, count;
    int64_t cpu_ns; // since the worker's last reply
    uint64_t hash;  // after loading: of the function's source and arguments
    union {
        SharedArray arrays[MESSAGE_MAX_ARRAYS];
        char text[MESSAGE_MAX_ARRAYS * sizeof(SharedArray)];
    };
} PythonReply;

// Checks a reply of `size` bytes, since a user's function can overwrite anything in its process. If it is
// REPLY_DONE, `results` get its `count` arrays, which point into `memory`. A text gets its NUL.
bool message_read_reply(PythonReply *reply, size_t size, int count, Bytes memory, Sample *results);
