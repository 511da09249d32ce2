#include "infeed/formats/source_parse.h"

#include "base/xalloc.h"
#include "infeed/dataset/range.h"
#include "infeed/dataset/shared_dataset.h"
#include "infeed/formats/guess.h"
#include "infeed/formats/mixture_parse.h"

typedef struct {
    const Value *range;
    int index;
    RemoteSettings remote;
} SourceSettings;

static const char *const index_places[] = {"cache", "beside", "off", NULL};

const Arg source_args[] = {
    ARG(SourceSettings, range, ARG_VALUE, "takes only a part of the samples, as in [99%, 100%] or [0, 5000]",
        .optional = true),
    ARG(SourceSettings, index, ARG_CHOICE, "where a record format's index is kept", .fallback = "cache",
        .choices = index_places),
    {0},
};

static void add_args(Arg **args, size_t *count, const Arg *more, size_t offset, Arena *arena) {
    for (; more->name; more++) {
        *ARENA_PUSH(arena, *args, *count) = *more;
        (*args)[*count - 1].offset += offset;
    }
}

// The format's own keys, and then those of every source, whose values follow its parameters.
static const Arg *joined_args(const Format *format, size_t settings_offset, Arena *arena) {
    Arg *args = NULL;
    size_t count = 0;
    add_args(&args, &count, format->args, 0, arena);
    add_args(&args, &count, source_args, settings_offset, arena);
    if ((format->scan && !format->is_local) || format->hands_over)
        add_args(&args, &count, remote_args, settings_offset + offsetof(SourceSettings, remote), arena);
    *ARENA_PUSH(arena, args, count) = (Arg){0};
    return args;
}

static const char *range_text(const Value *range, Arena *arena) {
    if (value_length(range) == 2)
        return arena_printf(arena, "%s:%s", value_at(range, 0)->text, value_at(range, 1)->text);
    return range->kind == VALUE_SCALAR ? range->text : value_describe(arena, range);
}

static SourceSettings *settings_of(const Format *format, char *params) {
    return (SourceSettings *)(params + round_up((int64_t)format->params_size, sizeof(void *)));
}

// The format's parameters, with the SourceSettings after them. NULL after a problem.
static char *parse_params(const Format *format, const Value *keys, Problems *problems) {
    size_t offset = round_up((int64_t)format->params_size, sizeof(void *));
    char *params = arena_alloc(problems->arena, 1, offset + sizeof(SourceSettings));
    return args_parse(joined_args(format, offset, problems->arena), keys, format->name, params, problems)
               ? params
               : NULL;
}

static Dataset describe_dataset(const Format *format, char *params, const Environment *environment,
                                Arena *arena) {
    const SourceSettings *settings = settings_of(format, params);
    return (Dataset){.declared = format,
                     .format = format,
                     .params = params,
                     .environment = *environment,
                     .index_place = settings->index,
                     .advise = guess_advise,
                     .arena = arena,
                     .remote = remote_create(&settings->remote, &environment->cache, arena)};
}

static const char *copy_text(const char *text, Arena *arena) {
    return text ? arena_strdup(arena, text) : NULL;
}

static Value *copy_value(const Value *value, Arena *arena) {
    if (!value)
        return NULL;
    Value *copy = value_new(arena, value->kind, value->place);
    copy->text = copy_text(value->text, arena);
    copy->place.file = copy_text(value->place.file, arena);
    copy->place.folder = copy_text(value->place.folder, arena);
    for (const ValueItem *item = value->items; item && item < value->items + value->count; item++)
        value_append(arena, copy, copy_value(item->key, arena), copy_value(item->value, arena));
    return copy;
}

static uint64_t hash_value(const Value *value, uint64_t hash) {
    if (!value)
        return hash;
    hash = text_hash(value->text ? value->text : "", mix64(mix64(hash + value->kind) + value->count));
    hash = text_hash(value->place.folder ? value->place.folder : "", mix64(hash));
    for (size_t i = 0; i < value->count; i++)
        hash = hash_value(value->items[i].value, hash_value(value->items[i].key, hash));
    return hash;
}

// A range is no part of a dataset, and the keys may come in any order.
static uint64_t sharing_key(const Format *format, const Value *keys, const Environment *environment) {
    uint64_t hash =
        text_hash(format->name, mix64(mix64(environment->memory_limit) + environment->cache.limit));
    hash = text_hash(environment->cache.folder ? environment->cache.folder : "", mix64(hash));
    for (size_t i = 0; i < keys->count; i++)
        if (!value_is(keys->items[i].key, "range"))
            hash += mix64(hash_value(keys->items[i].value, text_hash(keys->items[i].key->text, 0)));
    return hash;
}

// It may outlive this configuration, so it gets its own copy of the keys, which are known to be valid.
static Dataset *new_shared(const Format *format, const Value *keys, Environment environment) {
    Arena *arena = xalloc(sizeof *arena);
    char *params = parse_params(format, copy_value(keys, arena), &(Problems){.arena = arena});
    environment.cache.folder = copy_text(environment.cache.folder, arena);
    Dataset dataset = describe_dataset(format, params, &environment, arena);
    return shared_dataset_new(&dataset, sharing_key(format, keys, &environment), arena);
}

static Source *build(const Format *format, const Value *keys, char *params, const Environment *environment,
                     Arena *arena) {
    const SourceSettings *settings = settings_of(format, params);
    Dataset *dataset = environment->load ? new_shared(format, keys, *environment) : ARENA_NEW(arena, Dataset);
    if (!environment->load)
        *dataset = describe_dataset(format, params, environment, arena);
    Source *source = file_source_new(dataset, arena);
    if (format->selects)
        source = range_new_selected(source, arena);
    return settings->range ? range_new(source, range_text(settings->range, arena), arena) : source;
}

Source *source_parse(const Value *given, const Environment *environment, Problems *problems) {
    const char *names[MAX_FORMATS + 2] = {0};
    int count = 0;
    for (; formats[count]; count++)
        names[count] = formats[count]->name;
    names[count] = "mixture";
    const Value *name = value_get(given, "format");
    if (!name) {
        problems_add(problems, given->place,
                     "source needs \"format\", as in {format: image_folder, path: photos}");
        return NULL;
    }
    int index;
    if (!args_parse_one(&(Arg){.name = "format", .type = ARG_CHOICE, .choices = names}, name, &index,
                        problems))
        return NULL;
    Value *rest = value_new(problems->arena, VALUE_MAP, given->place);
    for (size_t i = 0; i < given->count; i++)
        if (given->items[i].value != name)
            value_append(problems->arena, rest, given->items[i].key, given->items[i].value);
    if (index == count)
        return mixture_parse(rest, source_parse, environment, problems);
    char *params = parse_params(formats[index], rest, problems);
    return params ? build(formats[index], rest, params, environment, problems->arena) : NULL;
}
