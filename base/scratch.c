#include "base/scratch.h"

#include <stdlib.h>

enum { ALIGNMENT = 64 };
#define LARGEST_BLOCK (16 * MIB)

struct ScratchExtra {
    struct ScratchExtra *next;
};

bool scratch_charge(Scratch *scratch, int64_t bytes, Error *error) {
    if (!budget_borrow(scratch->budget, bytes, !scratch->is_optional, error))
        return false;
    scratch->extra_bytes += bytes;
    return true;
}

void *scratch_alloc(Scratch *scratch, int64_t bytes, Error *error) {
    bytes = round_up(size_add(bytes, SCRATCH_SLACK), ALIGNMENT);
    if (bytes <= scratch->capacity - scratch->used) {
        scratch->used += bytes;
        return scratch->block + scratch->used - bytes;
    }
    if (!scratch_charge(scratch, bytes, error))
        return NULL;
    struct ScratchExtra *extra = aligned_alloc(ALIGNMENT, ALIGNMENT + bytes);
    if (!extra) {
        error_no_memory(error);
        return NULL;
    }
    extra->next = scratch->extras;
    scratch->extras = extra;
    return (uint8_t *)extra + ALIGNMENT;
}

static void free_extras(Scratch *scratch) {
    for (struct ScratchExtra *extra = scratch->extras, *next; extra; extra = next) {
        next = extra->next;
        free(extra);
    }
    scratch->extras = NULL;
}

// Blocks may take up half of the headroom. The rest stays free for the occasional large sample.
static bool may_keep(const Scratch *scratch, int64_t capacity) {
    return capacity <= LARGEST_BLOCK && scratch->budget->borrowed <= scratch->budget->headroom / 2;
}

void scratch_reset(Scratch *scratch) {
    int64_t wanted = round_up(scratch->used + scratch->extra_bytes, ALIGNMENT);
    scratch->used = 0;
    if (scratch->extra_bytes == 0)
        return;
    free_extras(scratch);
    int64_t counted = scratch->capacity + scratch->extra_bytes;
    scratch->extra_bytes = 0;
    if (wanted > scratch->capacity && wanted <= counted && may_keep(scratch, wanted)) {
        free(scratch->block);
        scratch->block = aligned_alloc(ALIGNMENT, wanted);
        scratch->capacity = scratch->block ? wanted : 0;
    }
    budget_repay(scratch->budget, counted - scratch->capacity);
}

void scratch_destroy(Scratch *scratch) {
    free_extras(scratch);
    free(scratch->block);
    if (scratch->budget)
        budget_repay(scratch->budget, scratch->capacity + scratch->extra_bytes);
    *scratch = (Scratch){.budget = scratch->budget};
}
