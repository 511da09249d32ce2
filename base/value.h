// A tree of settings that remembers where each was written, and the problems found in it.
#pragma once

#include "base/arena.h"

typedef struct {
    const char *file;   // or the flag that gave the value
    const char *folder; // where relative paths start
    int line, column;   // from 1; 0 for a flag
} ConfigLocation;

typedef enum { VALUE_NULL, VALUE_SCALAR, VALUE_LIST, VALUE_MAP } ValueKind;

typedef struct Value Value;

typedef struct {
    Value *key; // a scalar; NULL in a list
    Value *value;
} ValueItem;

struct Value {
    ValueKind kind;
    ConfigLocation place;
    const char *text; // a scalar's text: what it means is up to its reader
    bool is_quoted;   // so it is text even if it looks like a number
    ValueItem *items;
    size_t count;
};

Value *value_new(Arena *arena, ValueKind kind, ConfigLocation place);
Value *value_scalar(Arena *arena, const char *text, ConfigLocation place);
void value_append(Arena *arena, Value *container, Value *key, Value *value);

// NULL unless `map` is a map with that key.
ValueItem *value_find(const Value *map, const char *key);
Value *value_get(const Value *map, const char *key);

// A list's items, or a scalar as a list of one.
size_t value_length(const Value *value);
const Value *value_at(const Value *value, size_t index);

bool value_is(const Value *value, const char *text);

// For messages: the scalar in quotes, or "a list".
const char *value_describe(Arena *arena, const Value *value);

// A scalar as a path, with "~/" and the place's folder resolved.
const char *value_path(Arena *arena, const Value *value);

typedef struct {
    ConfigLocation place;
    const char *text; // "FILE:LINE:COLUMN: message"
} Problem;

// Loading goes on after a problem, so that one run reports them all.
typedef struct {
    Arena *arena;
    Problem *items;
    size_t count;
    size_t source_count; // how many say that a source cannot be opened
    bool may_pass;       // one lies with storage or memory rather than with the settings
} Problems;

// Returns false.
bool problems_add(Problems *problems, ConfigLocation place, const char *format, ...) PRINTF_LIKE(3);

// Sorts by line and drops the repeats that an anchor used twice causes.
void problems_tidy(Problems *problems);
