#include "infeed/memory/shelf.h"

#include <stdalign.h>

enum { FEWEST_BYTES_IN_CHAIN = 1024 };

typedef struct Entry {
    ShelfKey key;
    const struct Entry *next;
    atomic_bool is_published;
    alignas(max_align_t) uint8_t item[];
} Entry;

typedef _Atomic(const Entry *) Head;

bool shelf_create(Shelf *shelf, int64_t size, uint64_t sample_count, Error *error) {
    shelf->chain_count = clamp64(size / FEWEST_BYTES_IN_CHAIN, 1, (int64_t)sample_count);
    shelf->used = round_up((int64_t)(shelf->chain_count * sizeof(Head)), alignof(Entry));
    return mapping_create(&shelf->memory, size, false, error);
}

void shelf_destroy(Shelf *shelf) {
    mapping_destroy(&shelf->memory);
}

static Head *head_of(const Shelf *shelf, ShelfKey key) {
    return (Head *)shelf->memory.data + mix64(key.id) % shelf->chain_count;
}

static const Entry *search(const Entry *entry, ShelfKey key) {
    while (entry && (entry->key.id != key.id || entry->key.name != key.name))
        entry = entry->next;
    return entry;
}

const void *shelf_find(const Shelf *shelf, ShelfKey key) {
    const Entry *entry = search(*head_of(shelf, key), key);
    return entry && entry->is_published ? entry->item : NULL;
}

static Entry *allocate(Shelf *shelf, int64_t size) {
    int64_t start = shelf->used;
    do {
        if (size > shelf->memory.size - start)
            return NULL;
    } while (!atomic_compare_exchange_weak(&shelf->used, &start, start + size));
    return (Entry *)(shelf->memory.data + start);
}

void *shelf_claim(Shelf *shelf, ShelfKey key, int64_t size) {
    Head *head = head_of(shelf, key);
    const Entry *first = *head;
    Entry *entry =
        search(first, key) ? NULL : allocate(shelf, round_up(size_add(size, sizeof(Entry)), alignof(Entry)));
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

void shelf_publish(void *item) {
    CONTAINER_OF(item, Entry, item)->is_published = true;
}
