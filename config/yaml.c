#include "config/yaml.h"

#include <string.h>
#include <yaml.h>

#include "base/read_file.h"
#include "base/text.h"

// Aliases share their values, but whoever walks the tree pays for each use, so it is the expanded size
// that is limited.
enum {
    LARGEST_FILE = 4 * 1024 * 1024,
    DEEPEST = 64,
    MAX_VALUES = 200000,
    MAX_KEYS = 2000,
    MAX_ANCHORS = 2000
};

typedef struct {
    const char *name;
    Value *value;
    int64_t weight;
    int height;
} Anchor;

typedef struct {
    yaml_parser_t parser;
    yaml_event_t event;
    Bytes text;
    ConfigLocation origin;
    Problems *problems;
    Anchor *anchors;
    size_t anchor_count;
    int64_t weight;
    int deepest;
} Loader;

static ConfigLocation place_of(const Loader *loader, yaml_mark_t mark) {
    ConfigLocation place = loader->origin;
    if (place.line > 0) {
        place.line = (int)mark.line + 1;
        place.column = (int)mark.column + 1;
    }
    return place;
}

static bool report_syntax(Loader *loader) {
    const yaml_parser_t *parser = &loader->parser;
    if (parser->error == YAML_READER_ERROR) {
        yaml_mark_t mark = {0};
        for (size_t i = 0; i < parser->problem_offset && i < loader->text.size; i++)
            mark = loader->text.data[i] == '\n' ? (yaml_mark_t){.line = mark.line + 1}
                                                : (yaml_mark_t){0, mark.line, mark.column + 1};
        return problems_add(loader->problems, place_of(loader, mark), "%s; save the file as UTF-8 text",
                            parser->problem);
    }
    Text hint = {0};
    if (parser->context)
        text_append(&hint, " %s at line %zu", parser->context, parser->context_mark.line + 1);
    if (parser->buffer.pointer && *parser->buffer.pointer == '\t')
        text_append(&hint, "; indent with spaces, not tabs");
    else if (memmem(loader->text.data, loader->text.size, "\xC2\xA0", 2))
        text_append(&hint,
                    "; the text holds no-break spaces, as from a web page: replace them with plain ones");
    else if (parser->buffer.pointer && *parser->buffer.pointer == '`')
        text_append(&hint, "; remove Markdown's backticks");
    else
        text_append(&hint,
                    "; check the indentation, and quote text that starts with * or holds { } [ ] , or :");
    return problems_add(loader->problems, place_of(loader, parser->problem_mark), "%s%s",
                        parser->problem ? parser->problem : "out of memory", hint.chars);
}

static bool advance(Loader *loader) {
    yaml_event_delete(&loader->event);
    return yaml_parser_parse(&loader->parser, &loader->event) || report_syntax(loader);
}

static Value *read_value(Loader *loader, int depth);

static Value *read_scalar(Loader *loader, ConfigLocation place) {
    static const char *const nulls[] = {"", "~", "null", "Null", "NULL"};
    const char *text = (const char *)loader->event.data.scalar.value;
    for (size_t i = 0; i < COUNT_OF(nulls); i++)
        if (loader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE && strcmp(text, nulls[i]) == 0)
            return value_new(loader->problems->arena, VALUE_NULL, place);
    if (strlen(text) != loader->event.data.scalar.length)
        problems_add(loader->problems, place, "text cannot hold a NUL character");
    Value *scalar = value_scalar(loader->problems->arena, text, place);
    scalar->is_quoted = loader->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
    return scalar;
}

static Value *read_alias(Loader *loader, ConfigLocation place, int depth) {
    const char *name = (const char *)loader->event.data.alias.anchor;
    for (size_t i = loader->anchor_count; i-- > 0;) {
        const Anchor *anchor = &loader->anchors[i];
        if (strcmp(anchor->name, name) == 0) {
            loader->weight += anchor->weight;
            loader->deepest = (int)max64(loader->deepest, depth + anchor->height);
            return anchor->value;
        }
    }
    problems_add(loader->problems, place,
                 "*%s needs an anchor &%s before it; quote a glob that starts with *", name, name);
    return NULL;
}

// A mapping's own keys win over merged ones, and earlier merges over later.
static void merge(Loader *loader, Value *map, const Value *sources) {
    for (size_t i = 0; i < value_length(sources); i++) {
        const Value *source = value_at(sources, i);
        if (source->kind != VALUE_MAP)
            problems_add(loader->problems, source->place, "<< takes a mapping, or a list of them");
        for (size_t j = 0; source->kind == VALUE_MAP && j < source->count && map->count <= MAX_KEYS; j++)
            if (!value_find(map, source->items[j].key->text))
                value_append(loader->problems->arena, map, source->items[j].key, source->items[j].value);
    }
}

static Value *read_map(Loader *loader, ConfigLocation place, int depth) {
    Arena *arena = loader->problems->arena;
    Value *map = value_new(arena, VALUE_MAP, place), *merges = value_new(arena, VALUE_LIST, place);
    while (advance(loader)) {
        if (loader->event.type == YAML_MAPPING_END_EVENT) {
            for (size_t i = 0; i < merges->count; i++)
                merge(loader, map, merges->items[i].value);
            if (map->count <= MAX_KEYS)
                return map;
        }
        if (map->count > MAX_KEYS) {
            problems_add(loader->problems, place, "a mapping may have at most %d keys", MAX_KEYS);
            break;
        }
        Value *key = read_value(loader, depth + 1),
              *value = key && advance(loader) ? read_value(loader, depth + 1) : NULL;
        if (!value)
            break;
        const ValueItem *earlier = value_find(map, key->text);
        if (key->kind != VALUE_SCALAR)
            problems_add(loader->problems, key->place, "a key must be a name, not %s",
                         value_describe(arena, key));
        else if (earlier)
            problems_add(loader->problems, key->place, "\"%s\" is given twice; the first is on line %d",
                         key->text, earlier->key->place.line);
        else if (value_is(key, "<<"))
            value_append(arena, merges, NULL, value);
        else
            value_append(arena, map, key, value);
    }
    return NULL;
}

static Value *read_list(Loader *loader, ConfigLocation place, int depth) {
    Value *list = value_new(loader->problems->arena, VALUE_LIST, place);
    while (advance(loader)) {
        if (loader->event.type == YAML_SEQUENCE_END_EVENT)
            return list;
        Value *item = read_value(loader, depth + 1);
        if (!item)
            break;
        value_append(loader->problems->arena, list, NULL, item);
    }
    return NULL;
}

static bool within_limits(const Loader *loader, ConfigLocation place) {
    if (loader->deepest > DEEPEST)
        return problems_add(loader->problems, place, "this is nested more than %d deep", DEEPEST);
    if (loader->anchor_count > MAX_ANCHORS)
        return problems_add(loader->problems, place, "there are more than %d anchors", MAX_ANCHORS);
    return loader->weight <= MAX_VALUES ||
           problems_add(loader->problems, place, "with its aliases expanded, this has more than %d values",
                        MAX_VALUES);
}

// Reads the value that starts at the current event.
static Value *read_value(Loader *loader, int depth) {
    const yaml_event_t *event = &loader->event;
    Arena *arena = loader->problems->arena;
    ConfigLocation place = place_of(loader, event->start_mark);
    if (event->type == YAML_ALIAS_EVENT) {
        Value *value = read_alias(loader, place, depth);
        return value && within_limits(loader, place) ? value : NULL;
    }
    // The anchor is the first member of all three kinds of event.
    const char *anchor =
        event->data.scalar.anchor ? arena_strdup(arena, (const char *)event->data.scalar.anchor) : NULL;
    int64_t weight_before = loader->weight++;
    int deepest_before = loader->deepest;
    loader->deepest = depth;
    if (!within_limits(loader, place))
        return NULL;
    Value *value =
        event->type == YAML_SCALAR_EVENT
            ? read_scalar(loader, place)
            : (event->type == YAML_MAPPING_START_EVENT ? read_map : read_list)(loader, place, depth);
    if (anchor && value)
        *ARENA_PUSH(arena, loader->anchors, loader->anchor_count) =
            (Anchor){anchor, value, loader->weight - weight_before, loader->deepest - depth};
    loader->deepest = (int)max64(loader->deepest, deepest_before);
    return value;
}

// Empty documents, which a stray "---" makes, do not count.
static Value *read_documents(Loader *loader) {
    Value *root = value_new(loader->problems->arena, VALUE_NULL, loader->origin);
    while (advance(loader)) {
        if (loader->event.type == YAML_STREAM_END_EVENT)
            return root;
        if (loader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        Value *value = advance(loader) ? read_value(loader, 0) : NULL;
        if (!value)
            break;
        if (value->kind != VALUE_NULL && root->kind != VALUE_NULL)
            problems_add(loader->problems, value->place,
                         "a second document starts here; remove the \"---\" above it");
        else if (value->kind != VALUE_NULL)
            root = value;
    }
    return NULL;
}

Value *yaml_read(Bytes text, ConfigLocation origin, Problems *problems) {
    Loader loader = {.text = text, .origin = origin, .problems = problems};
    if (!yaml_parser_initialize(&loader.parser)) {
        problems_add(problems, origin, "out of memory");
        return NULL;
    }
    yaml_parser_set_input_string(&loader.parser, text.data, text.size);
    Value *root = read_documents(&loader);
    yaml_event_delete(&loader.event);
    yaml_parser_delete(&loader.parser);
    return root;
}

Value *yaml_read_file(ConfigLocation origin, Problems *problems) {
    Bytes text;
    Error error;
    if (read_file(origin.file, LARGEST_FILE, problems->arena, &text, &error))
        return yaml_read(text, origin, problems);
    problems_add(problems, (ConfigLocation){.file = origin.file}, "%s", error.message);
    return NULL;
}
