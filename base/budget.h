// The one memory limit that slots, read-ahead and scratch are all counted against. For any thread.
#pragma once

#include <stdatomic.h>

#include "base/error.h"

typedef struct {
    int64_t limit;
    // The part of the limit that is kept from long-lived users, so that workers can always get scratch.
    int64_t headroom;
    _Atomic int64_t held, borrowed;
} Budget;

// For memory held as long as a stream.
bool budget_hold(Budget *budget, int64_t bytes);
void budget_release(Budget *budget, int64_t bytes);
int64_t budget_holdable(const Budget *budget);

// For a worker's scratch. With `wait`, gives other workers a few seconds to repay before it fails.
bool budget_borrow(Budget *budget, int64_t bytes, bool wait, Error *error);
void budget_repay(Budget *budget, int64_t bytes);

int64_t budget_used(const Budget *budget);
