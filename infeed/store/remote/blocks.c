#include "infeed/store/remote/blocks.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"

#define LARGEST_FILE (4096 * GIB)

enum { FEWEST_BLOCKS = 16, GROWTH_BLOCKS = 64 };

bool blocks_open(Blocks *blocks, const CacheOptions *options, Error *error) {
    // The rest of the folder is for indexes and unpacked files.
    int64_t most = clamp64(options->limit / 4 * 3, FEWEST_BLOCKS * BLOCK_BYTES, LARGEST_FILE) / BLOCK_BYTES;
    *blocks = (Blocks){.all = calloc(most, sizeof(Block)),
                       .by_hash = calloc(most, sizeof(Block *)),
                       .most = most,
                       .capacity = most};
    list_init(&blocks->by_age);
    CacheOptions own = {arena_strdup(&blocks->arena, options->folder), options->limit};
    cache_open(&blocks->entry, &own, 0, &blocks->arena);
    return ((blocks->all && blocks->by_hash) || FAIL_NO_MEMORY(error)) &&
           (draft_open(&blocks->file, &blocks->entry, blocks->entry.path, error) ||
            FAIL_AT(error, "remote files are read through the cache"));
}

void blocks_close(Blocks *blocks) {
    draft_close(&blocks->file);
    cache_close(&blocks->entry);
    arena_destroy(&blocks->arena);
    free(blocks->all);
    free(blocks->by_hash);
}

static Block **link_to(const Blocks *blocks, uint64_t object, int64_t number) {
    Block **link = &blocks->by_hash[mix64(object + (uint64_t)number) % (uint64_t)blocks->most];
    while (*link && ((*link)->object != object || (*link)->number != number))
        link = &(*link)->next;
    return link;
}

Block *blocks_find(const Blocks *blocks, uint64_t object, int64_t number) {
    return *link_to(blocks, object, number);
}

static void set_free(Blocks *blocks, Block *block) {
    *block = (Block){.next = blocks->free};
    blocks->free = block;
}

void blocks_remove(Blocks *blocks, Block *block) {
    *link_to(blocks, block->object, block->number) = block->next;
    list_remove(&block->in_age);
    set_free(blocks, block);
}

// The disk's room is taken here, so that writing a block cannot run out of it.
static bool grow(Blocks *blocks, Error *error) {
    int64_t more = min64(blocks->count ? GROWTH_BLOCKS : FEWEST_BLOCKS, blocks->capacity - blocks->count);
    if (!draft_reserve(&blocks->file, blocks->count * BLOCK_BYTES, more * BLOCK_BYTES, error)) {
        if (blocks->count == 0)
            return false;
        blocks->capacity = blocks->count;
        log_warning("the cache of remote files stays at %s: %s", text_size(blocks->count * BLOCK_BYTES).chars,
                    error->message);
        return true;
    }
    blocks->count += more;
    for (int64_t i = 1; i <= more; i++)
        set_free(blocks, &blocks->all[blocks->count - i]);
    return true;
}

// Blocks in use are renewed, so that those of a store that hangs are not passed again on every call.
static void drop_oldest(Blocks *blocks) {
    for (int64_t tried = 0; tried < blocks->count; tried++) {
        Block *oldest = CONTAINER_OF(blocks->by_age.next, Block, in_age);
        if (!oldest->fetch && oldest->readers == 0) {
            blocks_remove(blocks, oldest);
            return;
        }
        blocks_renew(blocks, oldest);
    }
}

bool blocks_add(Blocks *blocks, uint64_t object, int64_t number, Block **block, Error *error) {
    Error failure;
    if (!blocks->free && blocks->count < blocks->capacity && !grow(blocks, &failure)) {
        *error = failure;
        return false;
    }
    if (!blocks->free)
        drop_oldest(blocks);
    if ((*block = blocks->free)) {
        blocks->free = (*block)->next;
        **block = (Block){object, number};
        list_append(&blocks->by_age, &(*block)->in_age);
        *link_to(blocks, object, number) = *block;
    }
    return true;
}

void blocks_renew(Blocks *blocks, Block *block) {
    list_remove(&block->in_age);
    list_append(&blocks->by_age, &block->in_age);
}
