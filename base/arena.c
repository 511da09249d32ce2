#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/xalloc.h"

enum { BLOCK_SIZE = 64 * 1024 };

struct ArenaBlock {
    struct ArenaBlock *next;
    alignas(max_align_t) char bytes[];
};

static void *take(Arena *arena, size_t needed, size_t alignment) {
    if (!arena->blocks || needed > arena->room) {
        arena->room = needed > BLOCK_SIZE ? needed : BLOCK_SIZE;
        struct ArenaBlock *block = xalloc(sizeof *block + arena->room);
        block->next = arena->blocks;
        arena->blocks = block;
    }
    arena->room = (arena->room - needed) / alignment * alignment;
    return arena->blocks->bytes + arena->room;
}

void *arena_alloc(Arena *arena, size_t count, size_t size) {
    return take(arena, size_multiply((int64_t)count, (int64_t)size), alignof(max_align_t));
}

// Unaligned, since a dataset may have millions of paths.
char *arena_strndup(Arena *arena, const char *text, size_t length) {
    return memcpy(take(arena, length + 1, 1), text, length);
}

char *arena_strdup(Arena *arena, const char *text) {
    return arena_strndup(arena, text, strlen(text));
}

char *arena_printf(Arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = arena_alloc(arena, size, 1);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void *arena_grow(Arena *arena, void *array, size_t count, size_t size) {
    // The capacity is the next power of two, so it need not be stored.
    if (count & (count - 1))
        return array;
    void *larger = arena_alloc(arena, count ? 2 * count : 1, size);
    return count ? memcpy(larger, array, count * size) : larger;
}

void arena_destroy(Arena *arena) {
    for (struct ArenaBlock *block = arena->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    *arena = (Arena){0};
}
