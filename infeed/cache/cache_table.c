#include "infeed/cache/cache_table.h"

#include <stdalign.h>

enum { MIN_BYTES_IN_CHAIN = 1024 };

typedef struct Entry {
    CacheKey key;
    const struct Entry *next;
    atomic_bool is_published;
    alignas(max_align_t) uint8_t item[];
} Entry;

typedef _Atomic(const Entry *) Head;

bool cache_table_create(CacheTable *table, int64_t size, uint64_t sample_count, Error *error) {
    table->chain_count = clamp64(size / MIN_BYTES_IN_CHAIN, 1, (int64_t)sample_count);
    table->used = round_up((int64_t)(table->chain_count * sizeof(Head)), alignof(Entry));
    return mapping_create(&table->memory, size, false, error);
}

void cache_table_destroy(CacheTable *table) {
    mapping_destroy(&table->memory);
}

static Head *head_of(const CacheTable *table, CacheKey key) {
    return (Head *)table->memory.data + mix64(key.id) % table->chain_count;
}

static const Entry *search(const Entry *entry, CacheKey key) {
    while (entry && (entry->key.id != key.id || entry->key.name != key.name))
        entry = entry->next;
    return entry;
}

const void *cache_table_find(const CacheTable *table, CacheKey key) {
    const Entry *entry = search(*head_of(table, key), key);
    return entry && entry->is_published ? entry->item : NULL;
}

static Entry *allocate(CacheTable *table, int64_t size) {
    int64_t start = table->used;
    do {
        if (size > table->memory.size - start)
            return NULL;
    } while (!atomic_compare_exchange_weak(&table->used, &start, start + size));
    return (Entry *)(table->memory.data + start);
}

void *cache_table_claim(CacheTable *table, CacheKey key, int64_t size) {
    Head *head = head_of(table, key);
    const Entry *first = *head;
    Entry *entry =
        search(first, key) ? NULL : allocate(table, round_up(size_add(size, sizeof(Entry)), alignof(Entry)));
    if (!entry)
        return NULL;
    entry->key = key;
    do {
        entry->next = first;
        if (atomic_compare_exchange_weak(head, &first, entry))
            return entry->item;
    } while (!search(first, key));
    return NULL;
}

void cache_table_publish(void *item) {
    CONTAINER_OF(item, Entry, item)->is_published = true;
}
