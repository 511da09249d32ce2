// Where each URL led the last time. Hugging Face limits requests to the URL that redirects, and not to the
// one that has the bytes. For any thread.
#pragma once

#include <pthread.h>

typedef struct {
    pthread_mutex_t lock;
    void *tree;
} Redirects;

// A copy for the caller to free, or NULL.
char *redirects_find(Redirects *redirects, const char *from);

// Forgets `from` if `to` is NULL.
void redirects_set(Redirects *redirects, const char *from, const char *to);

void redirects_clear(Redirects *redirects);
