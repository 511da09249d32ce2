#include "config/tree.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "config/yaml.h"

// Copies what it passes through, since an alias may share it with another place.
static Value *with_setting(Value *old, char *key, Value *value, const Override *override,
                           Problems *problems) {
    Arena *arena = problems->arena;
    if (!key) {
        if (!override->adds_to_list)
            return value;
        Value *list = old && old->kind == VALUE_LIST && old->place.line == 0
                          ? old
                          : value_new(arena, VALUE_LIST, value->place);
        value_append(arena, list, NULL, value);
        return list;
    }
    const char *name = strsep(&key, ".");
    Value *copy = value_new(arena, old && old->kind == VALUE_LIST ? VALUE_LIST : VALUE_MAP,
                            old ? old->place : value->place);
    for (size_t i = 0; old && i < old->count; i++)
        value_append(arena, copy, old->items[i].key, old->items[i].value);
    ValueItem *item = value_find(copy, name);
    if (copy->kind == VALUE_LIST) {
        char *end;
        size_t index = strtoul(name, &end, 10);
        if (end == name || *end || index >= copy->count) {
            problems_add(problems, value->place,
                         "\"%s\" is not a place in a list of %zu items; they count from 0", name,
                         copy->count);
            return old;
        }
        item = &copy->items[index];
    }
    if (item)
        item->value = with_setting(item->value, key, value, override, problems);
    else
        value_append(arena, copy, value_scalar(arena, name, value->place),
                     with_setting(NULL, key, value, override, problems));
    return copy;
}

// Keys that start with "x-" or "." only hold anchors, as in Compose and GitLab files.
static bool holds_anchors(const char *key) {
    return text_starts_with(key, "x-") || key[0] == '.';
}

static Value *without_anchor_holders(Value *root, Arena *arena) {
    if (root->kind != VALUE_MAP)
        return root;
    Value *kept = value_new(arena, VALUE_MAP, root->place);
    for (const ValueItem *item = root->items; item < root->items + root->count; item++)
        if (!holds_anchors(item->key->text))
            value_append(arena, kept, item->key, item->value);
    return kept;
}

Value *tree_read(const ConfigSource *source, Problems *problems) {
    Arena *arena = problems->arena;
    const char *folder =
        source->base_folder ? source->base_folder : dirname(arena_strdup(arena, source->file));
    Value *root =
        yaml_read_file((ConfigLocation){source->file, strcmp(folder, ".") ? folder : NULL, 1, 1}, problems);
    for (size_t i = 0; root && i < source->override_count; i++) {
        const Override *override = &source->overrides[i];
        ConfigLocation place = {.file = override->flag};
        Value *value = override->is_yaml ? yaml_read(text_bytes(override->value), place, problems)
                                         : value_scalar(arena, override->value, place);
        if (holds_anchors(override->key))
            problems_add(problems, place,
                         "this would have no effect, because aliases are filled in before flags apply; set "
                         "the key that uses the anchor, as in pipelines.train.batch_size");
        else if (value)
            root = with_setting(root, arena_strdup(arena, override->key), value, override, problems);
    }
    return root ? without_anchor_holders(root, arena) : NULL;
}
