// The access token of a VM's service account. A thread renews it early, so that no read waits for the
// metadata server.
#pragma once

#include "infeed/store/remote/http.h"

typedef struct {
    const char *url;
    HttpClient client;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool has_thread, is_due;
    char *text; // NULL until the first has come
    uint64_t round;
    Error failure; // of the last round
} Token;

bool token_start(Token *token, const char *url, Error *error);

// Accepts a zeroed token.
void token_stop(Token *token);

// For any thread. With `was_refused`, it first asks for a new one.
bool token_add_header(Token *token, struct curl_slist **headers, bool was_refused, Error *error);
