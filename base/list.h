// A circular, doubly linked list whose nodes live inside their owners.
#pragma once

#include "base/common.h"

typedef struct List {
    struct List *previous, *next;
} List;

static inline void list_init(List *list) {
    list->previous = list->next = list;
}

// For a node: whether it is in no list.
static inline bool list_is_empty(const List *list) {
    return list->next == list;
}

static inline void list_append(List *list, List *node) {
    *node = (List){list->previous, list};
    list->previous->next = node;
    list->previous = node;
}

static inline void list_remove(List *node) {
    node->previous->next = node->next;
    node->next->previous = node->previous;
    list_init(node);
}

// The body may remove the node that it is given.
#define LIST_EACH(node, list)                                                  \
    for (List *node = (list)->next, *node##_next = node->next; node != (list); \
         node = node##_next, node##_next = node->next)
