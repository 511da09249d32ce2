// Remote files' bytes, kept in blocks in one file of the cache folder for as long as the process lives.
// The caller holds one lock around every call.
#pragma once

#include <stdatomic.h>

#include "base/list.h"
#include "infeed/store/atomic_file.h"

#define BLOCK_BYTES (64 * KIB)

typedef struct Block {
    uint64_t object;
    int64_t number;
    struct Block *next; // with the same hash, or free
    // Blocks leave in the order in which they were asked for, since that is the order in which they are
    // needed. Counting from their arrival or their last read would drop a window that is still unread.
    List in_age;
    struct Fetch *fetch; // until it is loaded
    atomic_int readers;  // falls without the lock
} Block;

typedef struct {
    Arena arena;
    CacheEntry entry;
    AtomicFile file;
    Block *all, **by_hash, *free;
    int64_t max_count, capacity, count; // the capacity falls when the disk runs short
    List by_age;
} Blocks;

bool blocks_open(Blocks *blocks, const CacheOptions *options, Error *error);
// Also after a failure.
void blocks_close(Blocks *blocks);

Block *blocks_find(const Blocks *blocks, uint64_t object, int64_t number);

// Takes a free block, or grows the file, or drops the oldest. NULL if all are in use. It is a failure only if
// the file cannot hold any.
bool blocks_add(Blocks *blocks, uint64_t object, int64_t number, Block **block, Error *error);

void blocks_remove(Blocks *blocks, Block *block);

// Makes a block the youngest.
void blocks_renew(Blocks *blocks, Block *block);

static inline int64_t blocks_offset(const Blocks *blocks, const Block *block) {
    return (block - blocks->all) * BLOCK_BYTES;
}
