// A pipeline's caches in memory. Pipelines that read the same source share them, also across a reload.
#pragma once

#include "base/args.h"
#include "infeed/cache/cache_kind.h"
#include "infeed/cache/cache_table.h"
#include "infeed/dataset/source.h"

typedef struct {
    int64_t sizes[CACHE_KIND_COUNT]; // 0 for none
    uint64_t source;
    struct SharedTable *shared[CACHE_KIND_COUNT];
} Caches;

extern const Arg caches_args[];

void caches_parse(Caches *caches, const Value *given, Problems *problems);

// Once the source is open.
void caches_identify(Caches *caches, const Source *source);

// Grows each cache that the two share to the larger size.
void caches_agree(Caches *own, const Caches *other);

// Once the sizes are agreed. Takes no memory yet.
void caches_attach(Caches *caches, const Source *source);
void caches_detach(Caches *caches);

// Takes their memory from the budget, unless that has been done. They keep it until they are all detached.
bool caches_reserve(const Caches *caches, Budget *budget, Error *error);

// NULL if there is no such cache, or it has not been reserved.
CacheTable *caches_table(const Caches *caches, CacheKind kind);
