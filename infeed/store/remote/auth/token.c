#include "infeed/store/remote/auth/token.h"

#include <errno.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "infeed/store/files.h"
#include "infeed/store/remote/auth/service_key.h"

// The server hands out a new token only in the old one's last five minutes.
enum { RENEW_BEFORE_SECONDS = 240, RETRY_SECONDS = 1, MAX_LIFE_SECONDS = 86400 };

// A pod's metadata server must itself ask for the first token, which takes seconds.
enum { DEADLINE_SECONDS = 30 };

static char *ask(Token *token, double *seconds_left, Error *error) {
    HttpResponse response = {0};
    Arena arena = {0};
    Bytes key;
    char *text = NULL;
    HttpRequest request = {token->url, "the metadata server", {"Metadata-Flavor: Google"}};
    bool is_ready = !token->key_file || (file_load(&(DataFile){token->key_file}, &arena, &key, error) &&
                                         service_key_request(key, token->key_file, &arena, &request, error));
    if (is_ready && http_send(&token->client, &request, &response, error)) {
        json_t *answer = json_loadb(response.body, response.body_size, 0, NULL);
        const char *given = json_string_value(json_object_get(answer, "access_token"));
        *seconds_left = fmin(json_number_value(json_object_get(answer, "expires_in")), MAX_LIFE_SECONDS);
        if (!given || !(text = strdup(given)))
            error_format(error, ERROR_IO, "the answer holds none");
        json_decref(answer);
    }
    free(response.body);
    arena_destroy(&arena);
    if (token->key_file && (response.status == 400 || response.status == 401))
        error->kind = ERROR_INVALID; // the key is refused
    if (!text)
        error_format_place(error, "cannot get a token from %s",
                           token->key_file ? "credentials_file" : "the metadata server");
    return text;
}

static void *keep_fresh(void *untyped) {
    Token *token = untyped;
    pthread_mutex_lock(&token->lock);
    while (!token->client.is_stopping) {
        Error error = {0};
        double left = 0;
        pthread_mutex_unlock(&token->lock);
        char *text = ask(token, &left, &error);
        pthread_mutex_lock(&token->lock);
        token->failure = error;
        if (text) {
            free(token->text);
            token->text = text;
        } else if (token->text && !token->client.is_stopping) {
            log_warning("%s", error.message);
        }
        token->round++;
        token->is_due = false;
        pthread_cond_broadcast(&token->changed);
        struct timespec until;
        clock_gettime(CLOCK_MONOTONIC, &until);
        until.tv_sec += (time_t)fmax(fmax(left - RENEW_BEFORE_SECONDS, left / 2), RETRY_SECONDS);
        while (!token->is_due && !token->client.is_stopping &&
               pthread_cond_clockwait(&token->changed, &token->lock, CLOCK_MONOTONIC, &until) == 0)
            continue;
    }
    pthread_mutex_unlock(&token->lock);
    return NULL;
}

bool token_start(Token *token, const char *url, const RemoteSettings *settings, Error *error) {
    *token = (Token){url,
                     url ? NULL : settings->credentials_file,
                     {.ca_file = url ? NULL : settings->ca_file,
                      .stall_timeout = DEADLINE_SECONDS,
                      .is_direct = url != NULL,
                      .lock = PTHREAD_MUTEX_INITIALIZER},
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .changed = PTHREAD_COND_INITIALIZER};
    errno = pthread_create(&token->thread, NULL, keep_fresh, token);
    return (token->has_thread = errno == 0) || FAIL(error, ERROR_MEMORY, "cannot start a thread: %m");
}

void token_interrupt(Token *token) {
    if (!token->has_thread)
        return;
    pthread_mutex_lock(&token->lock);
    token->client.is_stopping = true;
    pthread_cond_broadcast(&token->changed);
    pthread_mutex_unlock(&token->lock);
}

void token_stop(Token *token) {
    if (!token->has_thread)
        return;
    token_interrupt(token);
    pthread_join(token->thread, NULL);
    http_client_close(&token->client);
    free(token->text);
    token->has_thread = false;
}

bool token_add_header(Token *token, struct curl_slist **headers, bool was_refused, Error *error) {
    pthread_mutex_lock(&token->lock);
    if (was_refused || !token->text) {
        token->is_due = true;
        pthread_cond_broadcast(&token->changed);
        for (uint64_t round = token->round; token->round == round && !token->client.is_stopping;)
            pthread_cond_wait(&token->changed, &token->lock);
    }
    if (!token->text)
        *error = token->failure;
    bool ok = token->text && http_add_header(headers, error, "Authorization: Bearer %s", token->text);
    pthread_mutex_unlock(&token->lock);
    return ok;
}
