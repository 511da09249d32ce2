// The access token of a service account. A thread renews it early, so that no read waits for it.
#pragma once

#include "infeed/store/remote/requests/http.h"
#include "infeed/store/remote/requests/settings.h"

typedef struct {
    const char *url, *key_file; // one of them
    HttpClient client;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool has_thread, is_due;
    char *text; // NULL until the first has come
    uint64_t round;
    Error failure; // of the last round
} Token;

// Asks the metadata server at `url`, or without one uses the key in the settings' credentials_file.
bool token_start(Token *token, const char *url, const RemoteSettings *settings, Error *error);

// Ends every wait for it, now and later. Accepts a zeroed token.
void token_interrupt(Token *token);

// Accepts a zeroed token.
void token_stop(Token *token);

// For any thread. With `was_refused`, it first asks for a new one.
bool token_add_header(Token *token, struct curl_slist **headers, bool was_refused, Error *error);
