#include "infeed/store/remote/blocks.h"

#include <stdlib.h>
#include <sys/statvfs.h>

#include "base/log.h"
#include "base/text.h"

#define MAX_FILE_BYTES (4096 * GIB)

enum { MIN_BLOCKS = 16, GROWTH_BLOCKS = 64 };

// A fifth of the disk stays free, since Kubernetes evicts pods below 15%. On a disk that is nearly that full
// already, half of what there is stays free. Some file systems give no figures.
static void fit_to_disk(Blocks *blocks) {
    struct statvfs disk;
    if (fstatvfs(blocks->entry.lock, &disk) != 0 || disk.f_blocks == 0)
        return;
    int64_t total = size_multiply((int64_t)disk.f_blocks, (int64_t)disk.f_frsize) / BLOCK_BYTES,
            usable =
                size_multiply((int64_t)disk.f_bavail, (int64_t)disk.f_frsize) / BLOCK_BYTES + blocks->count,
            room = max64(usable - min64(total / 5, usable / 2), max64(blocks->count, MIN_BLOCKS));
    blocks->capacity = min64(blocks->capacity, room);
}

bool blocks_open(Blocks *blocks, const CacheOptions *options, Error *error) {
    // The rest of the folder is for indexes and unpacked files.
    int64_t max_count =
        clamp64(options->limit / 4 * 3, MIN_BLOCKS * BLOCK_BYTES, MAX_FILE_BYTES) / BLOCK_BYTES;
    *blocks = (Blocks){.all = calloc(max_count, sizeof(Block)),
                       .by_hash = calloc(max_count, sizeof(Block *)),
                       .max_count = max_count,
                       .capacity = max_count};
    list_init(&blocks->by_age);
    CacheOptions own = {arena_strdup(&blocks->arena, options->folder), options->limit};
    cache_open(&blocks->entry, &own, 0, &blocks->arena);
    fit_to_disk(blocks);
    return ((blocks->all && blocks->by_hash) || FAIL_NO_MEMORY(error)) &&
           (atomic_file_open(&blocks->file, &blocks->entry, blocks->entry.path, error) ||
            FAIL_AT(error, "remote files are read through the cache"));
}

void blocks_close(Blocks *blocks) {
    atomic_file_close(&blocks->file);
    cache_close(&blocks->entry);
    arena_destroy(&blocks->arena);
    free(blocks->all);
    free(blocks->by_hash);
}

static Block **link_to(const Blocks *blocks, uint64_t object, int64_t number) {
    Block **link = &blocks->by_hash[mix64(object + (uint64_t)number) % (uint64_t)blocks->max_count];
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
    int64_t more = min64(blocks->count ? GROWTH_BLOCKS : MIN_BLOCKS, blocks->capacity - blocks->count);
    if (!atomic_file_reserve(&blocks->file, blocks->count * BLOCK_BYTES, more * BLOCK_BYTES, error)) {
        if (blocks->count == 0)
            return false;
        blocks->capacity = blocks->count;
        log_warning("the cache of remote files stays at %s: %s", text_size(blocks->count * BLOCK_BYTES).chars,
                    error->message);
        return true;
    }
    blocks->count += more;
    fit_to_disk(blocks); // others write to it too
    if (blocks->count == blocks->capacity && blocks->capacity < blocks->max_count)
        log_info("the cache of remote files stays at %s, to leave room on its disk",
                 text_size(blocks->count * BLOCK_BYTES).chars);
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
