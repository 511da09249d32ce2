// Memory that is freed all at once: a configuration, a dataset's file list. For one thread at a time.
// It never fails (see xalloc.h), so it is for loading and for reports, and not for streams.
#pragma once

#include "base/common.h"

typedef struct {
    struct ArenaBlock *blocks;
    size_t room;
} Arena;

// Zeroed.
void *arena_alloc(Arena *arena, size_t count, size_t size);
char *arena_strdup(Arena *arena, const char *text);
char *arena_strndup(Arena *arena, const char *text, size_t length);
char *arena_printf(Arena *arena, const char *format, ...) PRINTF_LIKE(2);

// Makes room for element `count` of an array that only ever grew through this function.
void *arena_grow(Arena *arena, void *array, size_t count, size_t size);

#define ARENA_NEW(arena, type) ((type *)arena_alloc(arena, 1, sizeof(type)))
#define ARENA_PUSH(arena, array, count) \
    ((array) = arena_grow(arena, array, count, sizeof(__typeof__(*(array)))), &(array)[(count)++])

void arena_destroy(Arena *arena);
