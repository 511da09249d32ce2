#include "base/budget.h"

#include <unistd.h>

#include "base/text.h"

enum { BORROW_ATTEMPTS = 3000, BORROW_PAUSE_US = 1000 };

int64_t budget_used(const Budget *budget) {
    return budget->held + budget->borrowed;
}

int64_t budget_holdable(const Budget *budget) {
    return budget->limit - max64(budget->headroom, budget->borrowed) - budget->held;
}

bool budget_hold(Budget *budget, int64_t bytes) {
    if (bytes > budget->limit)
        return false;
    budget->held += bytes;
    if (budget_holdable(budget) >= 0)
        return true;
    budget->held -= bytes;
    return false;
}

void budget_release(Budget *budget, int64_t bytes) {
    budget->held -= bytes;
}

bool budget_borrow(Budget *budget, int64_t bytes, bool wait, Error *error) {
    for (int attempt = 0; attempt < BORROW_ATTEMPTS && bytes <= budget->limit - budget->held; attempt++) {
        budget->borrowed += bytes;
        if (budget_used(budget) <= budget->limit)
            return true;
        budget->borrowed -= bytes;
        if (!wait)
            break;
        usleep(BORROW_PAUSE_US);
    }
    return FAIL(error, ERROR_MEMORY, "needs %s of working memory, but %s of the memory_limit of %s is in use",
                text_size(bytes).chars, text_size(budget_used(budget)).chars, text_size(budget->limit).chars);
}

void budget_repay(Budget *budget, int64_t bytes) {
    budget->borrowed -= bytes;
}
