#include "infeed/inspect/json_members.h"

#include <string.h>

enum { MAX_DEPTH = 8 };

typedef struct {
    JsonMembers found;
    Scratch *scratch;
    Text keys[MAX_DEPTH + 2]; // the last one at each depth, from 1
    bool is_map[MAX_DEPTH + 2];
} Walk;

static bool add_member(Walk *walk, const WalkItem *item, Error *error) {
    JsonMembers *found = &walk->found;
    JsonMember member = {.kind = item->kind};
    for (int depth = 1; depth <= item->depth; depth++) {
        member.is_list |= !walk->is_map[depth];
        if (walk->is_map[depth])
            text_append(&member.path, "%s%s", depth > 1 ? "." : "", walk->keys[depth].chars);
    }
    for (int i = found->count - 1; i >= 0; i--)
        if (strcmp(found->at[i].path.chars, member.path.chars) == 0)
            return true;
    if (found->count == JSON_MEMBERS)
        return found->has_more = true;
    uint8_t *text = scratch_alloc(walk->scratch, (int64_t)item->text.size, error);
    if (!text)
        return false;
    member.text = (Bytes){memcpy(text, item->text.data, item->text.size), item->text.size};
    found->at[found->count++] = member;
    return true;
}

static bool visit(void *untyped, const WalkItem *item, Error *error) {
    Walk *walk = untyped;
    if (item->kind == WALK_KEY) {
        walk->is_map[item->depth] = true;
        walk->keys[item->depth].chars[0] = '\0';
        text_append(&walk->keys[item->depth], "%.*s", (int)item->text.size, item->text.data);
    } else if (item->kind == WALK_LIST || item->kind == WALK_MAP) {
        walk->is_map[item->depth + 1] = false;
        walk->found.has_more |= item->depth == MAX_DEPTH;
    } else if (item->kind != WALK_NULL) {
        return add_member(walk, item, error);
    }
    return true;
}

JsonMembers json_members_find(Bytes json, Scratch *scratch) {
    Error ignored;
    if (!bytes_start_with(bytes_without_order_mark(json), "{"))
        return (JsonMembers){0};
    Walk walk = {{scratch_alloc(scratch, JSON_MEMBERS * sizeof(JsonMember), &ignored)}, scratch};
    return walk.found.at && json_walk(json, visit, &walk, MAX_DEPTH, scratch, &ignored) ? walk.found
                                                                                        : (JsonMembers){0};
}
