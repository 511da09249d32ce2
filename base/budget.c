#include "base/budget.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

enum { PATIENCE_SECONDS = 30, PAUSE_US = 500 };

int64_t budget_used(const Budget *budget) {
    return budget->held + budget->borrowed;
}

int64_t budget_holdable(const Budget *budget) {
    return budget->limit - budget_least_headroom(budget->headroom) - budget->held;
}

void budget_add_spare(Budget *budget, Spare *spare) {
    pthread_mutex_lock(&budget->spares_lock);
    spare->next = budget->spares;
    budget->spares = spare;
    pthread_mutex_unlock(&budget->spares_lock);
}

void budget_remove_spare(Budget *budget, Spare *spare) {
    pthread_mutex_lock(&budget->spares_lock);
    Spare **link = &budget->spares;
    while (*link != spare)
        link = &(*link)->next;
    *link = spare->next;
    pthread_mutex_unlock(&budget->spares_lock);
}

// Until `bytes` more fit, or there is none left.
static void free_spares(Budget *budget, int64_t bytes) {
    pthread_mutex_lock(&budget->spares_lock);
    for (Spare *spare = budget->spares; spare && budget_used(budget) + bytes > budget->limit;
         spare = spare->next) {
        int64_t *block = atomic_exchange(&spare->block, NULL), size = block ? *block : 0;
        free(block);
        budget->borrowed -= size;
    }
    pthread_mutex_unlock(&budget->spares_lock);
}

// What workers have borrowed beyond the headroom does not count: it is back before new slots are filled.
bool budget_hold(Budget *budget, int64_t bytes) {
    if (bytes > budget->limit)
        return false;
    budget->held += bytes;
    if (budget_holdable(budget) < 0) {
        budget->held -= bytes;
        return false;
    }
    free_spares(budget, 0);
    return true;
}

void budget_release(Budget *budget, int64_t bytes) {
    budget->held -= bytes;
}

bool budget_borrow(Budget *budget, int64_t bytes) {
    int64_t borrowed = budget->borrowed;
    while (bytes <= budget->limit - budget->held - borrowed)
        if (atomic_compare_exchange_weak(&budget->borrowed, &borrowed, borrowed + bytes))
            return true;
    return false;
}

void budget_repay(Budget *budget, int64_t bytes) {
    budget->borrowed -= bytes;
}

bool budget_refuse(const Budget *budget, int64_t bytes, Error *error) {
    return FAIL(error, ERROR_MEMORY,
                "needs at least %s of working memory, but batches and caches take %s and other samples %s of "
                "the memory_limit of %s; raise it",
                text_size(bytes).chars, text_size(budget->held).chars, text_size(budget->borrowed).chars,
                text_size(budget->limit).chars);
}

int64_t budget_wait(Budget *budget, int64_t least, int64_t most, Error *error) {
    int64_t since = clock_now(), taken = 0;
    budget->waiting++;
    // One at a time, so that small needs do not keep a large one waiting for ever.
    pthread_mutex_lock(&budget->turn);
    while (least <= budget->limit - budget->held) {
        free_spares(budget, least);
        int64_t bytes = clamp64(budget->limit - budget_used(budget), least, most);
        if (budget_borrow(budget, bytes)) {
            taken = bytes;
            budget->granted_ns = clock_now();
            break;
        }
        if (clock_now() - max64(since, budget->granted_ns) > PATIENCE_SECONDS * NS_PER_SECOND)
            break;
        usleep(PAUSE_US);
    }
    pthread_mutex_unlock(&budget->turn);
    budget->waiting--;
    if (!taken)
        budget_refuse(budget, least, error);
    return taken;
}
