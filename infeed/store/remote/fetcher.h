// Reads remote files into the block cache, on threads that do nothing else, and from there for the workers.
// All sources share the cache, so that a reload keeps it. Each has its own threads, so that a store that
// hangs holds up no other. Every function is for any thread.
#pragma once

#include "base/list.h"
#include "infeed/store/cache.h"
#include "infeed/store/reader.h"
#include "infeed/store/remote/http.h"

typedef struct {
    bool is_open, is_stopping;
    pthread_cond_t has_work;
    List awaited, ahead; // fetches that have not begun
    pthread_t threads[HTTP_MOST_CONNECTIONS];
    int most_threads, thread_count, idle_count, queued_count;
} Fetcher;

bool fetcher_open(Fetcher *fetcher, int connections, const CacheOptions *options, Error *error);

// Also after a failure. No read may be pending.
void fetcher_close(Fetcher *fetcher);

// Says that these bytes will soon be read.
void fetcher_expect(const DataFile *file, int64_t first, int64_t end);

// Copies what has come, and asks for what is missing. Never waits. Returns whether the read has ended.
bool fetcher_advance(Read *read);

// Ends a pending read without its bytes.
void fetcher_abandon(Read *read);

// In bytes: how large the cache may become, and how large it is.
int64_t fetcher_capacity(void);
int64_t fetcher_cached(void);
