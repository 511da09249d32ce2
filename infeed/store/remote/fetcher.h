// Reads remote files into the block cache, on threads that do nothing else, and from there for the workers.
// All sources share the cache, so that a reload keeps it. Each has its own threads, so that a store that
// hangs holds up no other. Every function is for any thread.
#pragma once

#include "base/list.h"
#include "infeed/store/cache_folder.h"
#include "infeed/store/remote/servers/server.h"

typedef struct {
    Server *server;
    bool is_open, is_stopping;
    pthread_cond_t has_work;
    List awaited, ahead; // fetches that have not begun
    pthread_t threads[HTTP_MAX_CONNECTIONS];
    int max_threads, thread_count, idle_count, queued_count;
    int64_t loading_count; // of blocks
} Fetcher;

bool fetcher_open(Fetcher *fetcher, Server *server, const CacheOptions *options, Error *error);

// Also after a failure. No read may be pending.
void fetcher_close(Fetcher *fetcher);

// These three are what `Remote` describes.
void fetcher_expect(Fetcher *fetcher, const DataFile *file, int64_t first, int64_t end);
bool fetcher_advance(Fetcher *fetcher, Read *read);
void fetcher_abandon(Read *read);

// In bytes: how large the cache may become, and how large it is.
int64_t fetcher_capacity(void);
int64_t fetcher_cached(void);
