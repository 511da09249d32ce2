#include "base/value.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

Value *value_new(Arena *arena, ValueKind kind, ConfigLocation place) {
    Value *value = ARENA_NEW(arena, Value);
    *value = (Value){.kind = kind, .place = place, .text = ""};
    return value;
}

Value *value_scalar(Arena *arena, const char *text, ConfigLocation place) {
    Value *value = value_new(arena, VALUE_SCALAR, place);
    value->text = arena_strdup(arena, text);
    return value;
}

void value_append(Arena *arena, Value *container, Value *key, Value *value) {
    *ARENA_PUSH(arena, container->items, container->count) = (ValueItem){key, value};
}

ValueItem *value_find(const Value *map, const char *key) {
    for (size_t i = 0; map && map->kind == VALUE_MAP && i < map->count; i++)
        if (value_is(map->items[i].key, key))
            return &map->items[i];
    return NULL;
}

Value *value_get(const Value *map, const char *key) {
    ValueItem *item = value_find(map, key);
    return item ? item->value : NULL;
}

size_t value_length(const Value *value) {
    if (!value || value->kind == VALUE_NULL)
        return 0;
    return value->kind == VALUE_LIST ? value->count : 1;
}

const Value *value_at(const Value *value, size_t index) {
    return value->kind == VALUE_LIST ? value->items[index].value : value;
}

bool value_is(const Value *value, const char *text) {
    return value && value->kind == VALUE_SCALAR && strcmp(value->text, text) == 0;
}

const char *value_describe(Arena *arena, const Value *value) {
    static const char *const kinds[] = {
        [VALUE_NULL] = "nothing", [VALUE_LIST] = "a list", [VALUE_MAP] = "a mapping"};
    return value->kind == VALUE_SCALAR ? arena_printf(arena, "\"%.100s\"", value->text) : kinds[value->kind];
}

const char *value_path(Arena *arena, const Value *value) {
    const char *home = getenv("HOME");
    if (home && text_starts_with(value->text, "~/"))
        return arena_printf(arena, "%s%s", home, value->text + 1);
    if (value->text[0] == '/' || text_is_url(value->text) || !value->place.folder)
        return value->text;
    return arena_printf(arena, "%s/%s", value->place.folder, value->text);
}

bool problems_add(Problems *problems, ConfigLocation place, const char *format, ...) {
    char message[2048], escaped[4096];
    int used = place.line
                   ? snprintf(message, sizeof message, "%.900s:%d:%d: ", place.file, place.line, place.column)
                   : snprintf(message, sizeof message, "%.900s: ", place.file);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + used, sizeof message - used, format, arguments);
    va_end(arguments);
    text_escape(escaped, sizeof escaped, message);
    *ARENA_PUSH(problems->arena, problems->items, problems->count) =
        (Problem){place, arena_strdup(problems->arena, escaped)};
    return false;
}

static int compare_problems(const void *left, const void *right) {
    const Problem *a = left, *b = right;
    if (a->place.line != b->place.line)
        return a->place.line - b->place.line;
    return a->place.column != b->place.column ? a->place.column - b->place.column : strcmp(a->text, b->text);
}

void problems_tidy(Problems *problems) {
    if (problems->count == 0)
        return;
    qsort(problems->items, problems->count, sizeof(Problem), compare_problems);
    size_t kept = 1;
    for (size_t i = 1; i < problems->count; i++)
        if (compare_problems(&problems->items[i], &problems->items[kept - 1]) != 0)
            problems->items[kept++] = problems->items[i];
    problems->count = kept;
}
