#include "infeed/cache/caches.h"

#include <pthread.h>

#include "base/list.h"

const char *const cache_kind_names[CACHE_KIND_COUNT] = {"decoded", "seek"};

#define SIZE_ARG(key, kind, text) \
    { key, ARG_SIZE, offsetof(Caches, sizes[kind]), text, .optional = true, .min = 64 * KIB, .max = 1e15 }

const Arg caches_args[] = {
    SIZE_ARG("decoded", CACHE_DECODED,
             "the memory for decoded images, and for the other features of their samples"),
    SIZE_ARG(
        "seek", CACHE_SEEK,
        "the memory for marks that let the decoder start a JPEG at a crop; they take 5% of the files' size"),
    {0},
};

typedef struct SharedTable {
    List in_all;
    Arena arena;
    uint64_t identity, sample_count;
    int users;
    _Atomic(Budget *) budget; // once it is reserved
    CacheTable table;
} SharedTable;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static List all = {&all, &all};

void caches_parse(Caches *caches, const Value *given, Problems *problems) {
    bool is_on = true;
    if (given->kind == VALUE_MAP)
        args_parse(caches_args, given, "cache", caches, problems);
    else if (!args_parse_one(&(Arg){.name = "cache", .type = ARG_BOOL}, given, &is_on,
                             &(Problems){.arena = problems->arena}) ||
             is_on)
        problems_add(problems, given->place,
                     "cache is off, or sizes such as {decoded: 64GiB} or {seek: 8GiB}; not %s",
                     value_describe(problems->arena, given));
}

void caches_identify(Caches *caches, const Source *source) {
    caches->source = source_identity(source);
}

void caches_agree(Caches *own, const Caches *other) {
    for (int kind = 0; kind < CACHE_KIND_COUNT; kind++)
        if (own->sizes[kind] && own->source == other->source)
            own->sizes[kind] = max64(own->sizes[kind], other->sizes[kind]);
}

static SharedTable *find_or_add(uint64_t identity) {
    LIST_EACH (node, &all)
        if (CONTAINER_OF(node, SharedTable, in_all)->identity == identity)
            return CONTAINER_OF(node, SharedTable, in_all);
    Arena arena = {0};
    SharedTable *shared = ARENA_NEW(&arena, SharedTable);
    shared->arena = arena;
    shared->identity = identity;
    list_append(&all, &shared->in_all);
    return shared;
}

void caches_attach(Caches *caches, const Source *source) {
    pthread_mutex_lock(&lock);
    for (int kind = 0; kind < CACHE_KIND_COUNT; kind++) {
        if (!caches->sizes[kind])
            continue;
        SharedTable *shared = find_or_add(mix64(mix64(caches->source + kind) + caches->sizes[kind]));
        shared->users++;
        shared->sample_count = max64((int64_t)shared->sample_count, (int64_t)source->sample_count);
        caches->shared[kind] = shared;
    }
    pthread_mutex_unlock(&lock);
}

void caches_detach(Caches *caches) {
    for (int kind = 0; kind < CACHE_KIND_COUNT; kind++) {
        SharedTable *shared = caches->shared[kind];
        pthread_mutex_lock(&lock);
        bool was_last = shared && --shared->users == 0;
        if (was_last)
            list_remove(&shared->in_all);
        pthread_mutex_unlock(&lock);
        if (!was_last)
            continue;
        cache_table_destroy(&shared->table);
        if (shared->budget)
            budget_release(shared->budget, caches->sizes[kind]);
        Arena arena = shared->arena;
        arena_destroy(&arena);
    }
}

static bool reserve(SharedTable *shared, CacheKind kind, int64_t size, Budget *budget, Error *error) {
    if (!budget_hold(budget, size))
        return FAIL(
            error, ERROR_MEMORY,
            "the %s cache needs %s, but only %s of the memory_limit of %s is free; close other streams "
            "or make it smaller",
            cache_kind_names[kind], text_size(size).chars, text_size(max64(budget_holdable(budget), 0)).chars,
            text_size(budget->limit).chars);
    if (cache_table_create(&shared->table, size, shared->sample_count, error))
        shared->budget = budget;
    else
        budget_release(budget, size);
    return shared->budget != NULL;
}

bool caches_reserve(const Caches *caches, Budget *budget, Error *error) {
    bool ok = true;
    pthread_mutex_lock(&lock);
    for (int kind = 0; ok && kind < CACHE_KIND_COUNT; kind++)
        if (caches->shared[kind] && !caches->shared[kind]->budget)
            ok = reserve(caches->shared[kind], kind, caches->sizes[kind], budget, error);
    pthread_mutex_unlock(&lock);
    return ok;
}

CacheTable *caches_table(const Caches *caches, CacheKind kind) {
    SharedTable *shared = caches->shared[kind];
    return shared && shared->budget ? &shared->table : NULL;
}
