// An RPC method, and what its handlers may do with a call. Everything here is for the loop's thread.
#pragma once

#include <grpc/status.h>
#include <protobuf-c/protobuf-c.h>

#include "base/common.h"
#include "base/refcount.h"

typedef struct Call Call;

// Only `on_request` is required. After `on_end`, no other runs and the call must not be used.
typedef struct {
    const char *path; // "/package.Service/Method"
    const ProtobufCMessageDescriptor *request;
    size_t state_size;
    void (*on_request)(
        Call *call, const ProtobufCMessage *request); // never while a reply is being sent, with `takes_turns`
    void (*on_last_request)(Call *call);              // the client has closed its side
    void (*on_sent)(Call *call);
    void (*on_end)(Call *call); // finished or cancelled
    bool takes_turns;
    bool is_brief; // ends with its one reply, so it is also answered at the limit on open calls
} Method;

void *call_state(Call *call); // starts zeroed
void *call_context(Call *call);
const char *call_peer(Call *call);

// One reply may be under way at a time.
bool call_is_sending(const Call *call);
void call_send(Call *call, const ProtobufCMessage *reply);

// Sends `head` and then `tail` as one message, without copying `tail`. Holds `lender` until gRPC lets go of
// it.
void call_send_lent(Call *call, Bytes head, Bytes tail, RefCount *lender);

// The status follows a reply that is under way. `on_end` runs later, never inside this.
void call_finish(Call *call, grpc_status_code status, const char *message);
bool call_is_finished(const Call *call);
