// A server's open calls, each from being accepted to its end. This has the `call_` functions of method.h.
#pragma once

#include <grpc/grpc.h>

#include "base/list.h"
#include "daemon/rpc/method.h"

enum { FIRST_REQUEST_SECONDS = 5 };

// One batch of operations. The queue's thread lists it when it completes, and the loop runs `done`.
typedef struct Operation {
    List in_completed;
    void (*done)(struct Operation *operation);
    bool succeeded;
} Operation;

typedef struct {
    grpc_server *server;
    grpc_completion_queue *queue;
    const Method *const *methods;
    void *context;
    List list;
    int count;
    bool is_stopping;
} Calls;

// Once for a server: each call that comes asks for the next.
void calls_accept_next(Calls *calls);

void calls_expire_silent(Calls *calls);

// Ends every call, and those that still come, as UNAVAILABLE.
void calls_stop(Calls *calls);
