#include "infeed/store/remote/credentials.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "infeed/store/files.h"
#include "infeed/store/lines.h"

bool credentials_open(Credentials *credentials, const RemoteSettings *settings, Arena *arena, Error *error) {
    credentials->settings = settings;
    if (settings->credentials == CREDENTIALS_TOKEN_FILE && !settings->credentials_file)
        return REFUSE(error, "`credentials: token_file` needs credentials_file");
    if (settings->credentials != CREDENTIALS_SERVICE_ACCOUNT)
        return true;
    const char *server = settings_endpoint(arena, settings->metadata_endpoint, "GCE_METADATA_HOST",
                                           "http://metadata.google.internal");
    return token_start(
        &credentials->token,
        arena_printf(arena, "%s/computeMetadata/v1/instance/service-accounts/default/token", server), error);
}

void credentials_close(Credentials *credentials) {
    token_stop(&credentials->token);
}

static bool add_token_file(const char *path, Arena *arena, struct curl_slist **headers, Error *error) {
    Paths lines = {0};
    return lines_read(path, arena, &lines, error) &&
           ((lines.count == 1 && lines.at[0][0] != '{') ||
            REFUSE(error, "%s must hold just an access token, as `gcloud auth print-access-token` prints it",
                   path)) &&
           http_add_header(headers, error, "Authorization: Bearer %s", lines.at[0]);
}

enum { KEY_ID, KEY_SECRET, KEY_SESSION, KEY_COUNT };

// The file has them in lower case.
static const char *const key_names[KEY_COUNT] = {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY",
                                                 "AWS_SESSION_TOKEN"};

static bool read_aws_file(const RemoteSettings *settings, Arena *arena, const char **keys, Error *error) {
    Paths lines = {0};
    if (!lines_read(settings->credentials_file, arena, &lines, error))
        return false;
    const char *heading = arena_printf(arena, "[%s]", settings->profile);
    bool is_inside = false;
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.at[i];
        size_t length = strcspn(line, " \t=");
        if (line[0] == '[')
            is_inside = text_starts_with(line, heading);
        for (int key = 0; is_inside && key < KEY_COUNT; key++)
            if (length == strlen(key_names[key]) && strncasecmp(line, key_names[key], length) == 0)
                keys[key] = line + length + strspn(line + length, " \t=");
    }
    return (keys[KEY_ID] && keys[KEY_SECRET]) ||
           REFUSE(error, "%s has no aws_access_key_id and aws_secret_access_key under %s",
                  settings->credentials_file, heading);
}

static bool read_aws_variables(const char **keys, Error *error) {
    for (int key = 0; key < KEY_COUNT; key++)
        keys[key] = getenv(key_names[key]);
    return (keys[KEY_ID] && keys[KEY_SECRET]) ||
           REFUSE(error, "`credentials: aws_keys` needs credentials_file, or %s and %s", key_names[KEY_ID],
                  key_names[KEY_SECRET]);
}

static bool add_aws_keys(const RemoteSettings *settings, Arena *arena, CURL *curl,
                         struct curl_slist **headers, Error *error) {
    const char *keys[KEY_COUNT] = {0};
    if (!(settings->credentials_file ? read_aws_file(settings, arena, keys, error)
                                     : read_aws_variables(keys, error)))
        return false;
#if CURL_AT_LEAST_VERSION(7, 75, 0)
    curl_easy_setopt(curl, CURLOPT_AWS_SIGV4,
                     arena_printf(arena, "aws:amz:%s:s3", settings_region(settings)));
#else
    return REFUSE(error,
                  "`credentials: aws_keys` needs libcurl 7.75, and this was built with " LIBCURL_VERSION);
#endif
    curl_easy_setopt(curl, CURLOPT_USERNAME, keys[KEY_ID]);
    curl_easy_setopt(curl, CURLOPT_PASSWORD, keys[KEY_SECRET]);
    // libcurl would hand the session's token on to whatever host a redirect names.
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 0L);
    if (!keys[KEY_SESSION] || !keys[KEY_SESSION][0])
        return true;
    if (!CURL_AT_LEAST_VERSION(7, 86, 0)) // it would not sign the header
        return REFUSE(error, "a session token needs libcurl 7.86, and this was built with " LIBCURL_VERSION);
    return http_add_header(headers, error, "x-amz-security-token: %s", keys[KEY_SESSION]);
}

bool credentials_authorize(void *untyped, CURL *curl, struct curl_slist **headers, bool was_refused,
                           Error *error) {
    Credentials *credentials = untyped;
    const RemoteSettings *settings = credentials->settings;
    Arena arena = {0};
    bool ok = true;
    if (settings->credentials == CREDENTIALS_SERVICE_ACCOUNT)
        ok = token_add_header(&credentials->token, headers, was_refused, error);
    else if (settings->credentials == CREDENTIALS_TOKEN_FILE)
        ok = add_token_file(settings->credentials_file, &arena, headers, error);
    else if (settings->credentials == CREDENTIALS_AWS_KEYS)
        ok = add_aws_keys(settings, &arena, curl, headers, error);
    arena_destroy(&arena);
    return ok;
}
