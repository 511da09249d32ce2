#include "base/scratch.h"

#include <malloc.h>
#include <stdlib.h>

enum { ALIGNMENT = 64 };
#define LARGEST_BLOCK (256 * MIB)

struct ScratchExtra {
    struct ScratchExtra *next;
};

void scratch_configure_malloc(void) {
    mallopt(M_MMAP_THRESHOLD, 512 * KIB);
    mallopt(M_TRIM_THRESHOLD, MIB);
}

// If aligned_alloc is a thread's first call, glibc makes the thread's heap as large as the request. That
// memory may never go back to the system, and the budget would not know. A call to malloc makes a small heap
// first.
static void *allocate(int64_t bytes) {
    void *volatile first = malloc(1);
    free(first);
    return aligned_alloc(ALIGNMENT, bytes);
}

int64_t scratch_needed(const Scratch *scratch) {
    return size_add(scratch->used + scratch->extra_bytes + scratch->charged_bytes, scratch->lacked_bytes);
}

static bool borrow(Scratch *scratch, int64_t bytes, Error *error) {
    int64_t more = max64(bytes - scratch->reserved_bytes, 0);
    // A sample that is under way may finish, but a new one does not pass those that wait.
    bool must_queue = scratch->budget->waiting > 0 && scratch->extra_bytes + scratch->charged_bytes == 0;
    if (more > 0 && (must_queue || !budget_borrow(scratch->budget, more))) {
        scratch->lacked_bytes = bytes;
        return budget_refuse(scratch->budget, scratch_needed(scratch), error);
    }
    scratch->reserved_bytes -= bytes - more;
    return true;
}

bool scratch_charge(Scratch *scratch, int64_t bytes, Error *error) {
    if (!borrow(scratch, bytes, error))
        return false;
    scratch->charged_bytes += bytes;
    return true;
}

static void take_spare(Scratch *scratch) {
    int64_t *block = atomic_exchange(&scratch->spare.block, NULL);
    scratch->block = (uint8_t *)block;
    scratch->capacity = block ? *block : 0;
}

void *scratch_alloc(Scratch *scratch, int64_t bytes, Error *error) {
    bytes = round_up(size_add(bytes, SCRATCH_SLACK), ALIGNMENT);
    if (!scratch->block && scratch->has_spare)
        take_spare(scratch);
    if (bytes <= scratch->capacity - scratch->used) {
        scratch->used += bytes;
        return scratch->block + scratch->used - bytes;
    }
    if (!borrow(scratch, bytes, error))
        return NULL;
    scratch->extra_bytes += bytes;
    struct ScratchExtra *extra = allocate(ALIGNMENT + bytes);
    if (!extra) {
        error_no_memory(error);
        return NULL;
    }
    extra->next = scratch->extras;
    scratch->extras = extra;
    return (uint8_t *)extra + ALIGNMENT;
}

ScratchMark scratch_mark(const Scratch *scratch) {
    return (ScratchMark){scratch->used, scratch->extra_bytes, scratch->charged_bytes, scratch->extras};
}

void scratch_rewind(Scratch *scratch, ScratchMark mark) {
    scratch->peak_bytes = max64(scratch->peak_bytes, scratch->used + scratch->extra_bytes);
    for (struct ScratchExtra *extra; (extra = scratch->extras) != mark.extras;) {
        scratch->extras = extra->next;
        free(extra);
    }
    scratch->reserved_bytes +=
        scratch->extra_bytes - mark.extra_bytes + scratch->charged_bytes - mark.charged_bytes;
    scratch->used = mark.used;
    scratch->extra_bytes = mark.extra_bytes;
    scratch->charged_bytes = mark.charged_bytes;
}

// Returns what was borrowed beside the block.
static int64_t free_extras(Scratch *scratch) {
    scratch_rewind(scratch, (ScratchMark){0});
    int64_t borrowed = scratch->reserved_bytes;
    scratch->reserved_bytes = scratch->lacked_bytes = scratch->peak_bytes = 0;
    return borrowed;
}

// Blocks grow only while memory is plentiful.
static bool may_grow(const Budget *budget, int64_t capacity) {
    return capacity <= LARGEST_BLOCK && budget->waiting == 0 &&
           budget->borrowed <= max64(budget->headroom / 2, (budget->limit - budget->held) / 4);
}

void scratch_reset(Scratch *scratch) {
    int64_t wanted = max64(scratch->used + scratch->extra_bytes, scratch->peak_bytes);
    int64_t unwanted = free_extras(scratch);
    if (wanted > scratch->capacity && may_grow(scratch->budget, wanted)) {
        unwanted += scratch->capacity;
        free(scratch->block);
        scratch->block = allocate(wanted);
        scratch->capacity = scratch->block ? wanted : 0;
        unwanted -= scratch->capacity;
    }
    if (unwanted)
        budget_repay(scratch->budget, unwanted);
    if (!scratch->block)
        return;
    if (!scratch->has_spare)
        budget_add_spare(scratch->budget, &scratch->spare);
    scratch->has_spare = true;
    *(int64_t *)scratch->block = scratch->capacity;
    scratch->spare.block = (int64_t *)scratch->block;
    scratch->block = NULL;
    scratch->capacity = 0;
}

void scratch_destroy(Scratch *scratch) {
    if (scratch->has_spare)
        budget_remove_spare(scratch->budget, &scratch->spare);
    if (!scratch->block)
        take_spare(scratch);
    int64_t borrowed = free_extras(scratch) + scratch->capacity;
    free(scratch->block);
    if (borrowed)
        budget_repay(scratch->budget, borrowed);
    *scratch = (Scratch){.budget = scratch->budget};
}

bool scratch_wait(Scratch *scratch, int64_t bytes, Error *error) {
    scratch_destroy(scratch);
    // The work was cut short, so it will probably ask for a little more.
    scratch->reserved_bytes =
        budget_wait(scratch->budget, bytes, size_add(bytes, bytes / 16 + 2 * MIB), error);
    return scratch->reserved_bytes > 0;
}
