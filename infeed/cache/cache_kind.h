// The caches in memory that a pipeline can have.
#pragma once

typedef enum { CACHE_DECODED, CACHE_SEEK, CACHE_KIND_COUNT } CacheKind;

extern const char *const cache_kind_names[CACHE_KIND_COUNT];
