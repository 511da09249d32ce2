// What a request proves itself with. No message holds any of it.
#pragma once

#include "infeed/store/remote/auth/token.h"
#include "infeed/store/remote/requests/settings.h"

typedef struct {
    const RemoteSettings *settings;
    Token token;
} Credentials;

// Needs `credentials_close` also after a failure.
bool credentials_open(Credentials *credentials, const RemoteSettings *settings, Arena *arena, Error *error);
void credentials_close(Credentials *credentials);

// An HttpClient's `authorize`. Files are read for each request, so that whatever renews them takes effect.
bool credentials_authorize(void *credentials, const HttpRequest *request, CURL *curl,
                           struct curl_slist **headers, bool was_refused, Error *error);
