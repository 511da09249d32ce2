// The one memory limit that slots, read-ahead and scratch are all counted against. For any thread.
//
// Nobody waits for memory while holding some, since two such workers would wait for each other. One that runs
// short gives everything back, waits for all that it needs, and starts its sample again.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/error.h"

// Borrowed memory that lies unused between two samples. Whoever takes `block` out owns it.
typedef struct Spare {
    struct Spare *next;
    _Atomic(int64_t *) block; // from malloc; it starts with its size
} Spare;

// Starts zeroed but for the first two.
typedef struct {
    int64_t limit;
    // The part of the limit that the workers would like for scratch. Streams take fewer slots to leave it.
    int64_t headroom;
    _Atomic int64_t held, borrowed;

    atomic_int waiting;
    _Atomic int64_t granted_ns; // when a wait last ended well
    pthread_mutex_t turn, spares_lock;
    Spare *spares;
} Budget;

// The part of the headroom that nothing may hold. It is one worker's share, so that more threads never keep a
// stream from opening.
static inline int64_t budget_least_headroom(int64_t headroom) {
    return min64(headroom, 32 * MIB);
}

// For memory held as long as a stream.
bool budget_hold(Budget *budget, int64_t bytes);
void budget_release(Budget *budget, int64_t bytes);
int64_t budget_holdable(const Budget *budget);

// For a worker's scratch. Never waits.
bool budget_borrow(Budget *budget, int64_t bytes);
void budget_repay(Budget *budget, int64_t bytes);

// Waits until at least `least` can be borrowed, and returns what it took: up to `most`. Returns 0 at once if
// that can never fit, and otherwise when no waiter has been served for a while.
int64_t budget_wait(Budget *budget, int64_t least, int64_t most, Error *error);

// Returns false.
bool budget_refuse(const Budget *budget, int64_t bytes, Error *error);

// From now on, and until it is removed, the spare's block is freed when memory is short.
void budget_add_spare(Budget *budget, Spare *spare);
void budget_remove_spare(Budget *budget, Spare *spare);

int64_t budget_used(const Budget *budget);
