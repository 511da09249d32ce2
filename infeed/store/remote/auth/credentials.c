#include "infeed/store/remote/auth/credentials.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/log.h"
#include "infeed/store/files.h"
#include "infeed/store/lines.h"
#include "infeed/store/remote/auth/aws_signature.h"

bool credentials_open(Credentials *credentials, const RemoteSettings *settings, Arena *arena, Error *error) {
    credentials->settings = settings;
    if (settings->credentials == CREDENTIALS_TOKEN_FILE && !settings->credentials_file)
        return REFUSE(error, "`credentials: token_file` needs credentials_file");
    if (settings->credentials_file && settings->credentials <= CREDENTIALS_NONE)
        log_warning("credentials_file is not used, since `credentials` does not say what it holds");
    if (settings->profile && !settings->credentials_file && getenv("AWS_ACCESS_KEY_ID"))
        log_warning("`profile` is not used, since AWS_ACCESS_KEY_ID is set and credentials_file is not");
    if (settings->credentials != CREDENTIALS_SERVICE_ACCOUNT)
        return true;
    if (settings->credentials_file)
        return (!settings->metadata_endpoint ||
                REFUSE(
                    error,
                    "a service account comes from credentials_file or from metadata_endpoint; remove one")) &&
               token_start(&credentials->token, NULL, settings, error);
    const char *server = settings_endpoint(arena, settings->metadata_endpoint, "GCE_METADATA_HOST",
                                           "http://metadata.google.internal");
    return token_start(
        &credentials->token,
        arena_printf(arena, "%s/computeMetadata/v1/instance/service-accounts/default/token", server),
        settings, error);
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
static const char *const key_names[KEY_COUNT] = {
    [KEY_ID] = "AWS_ACCESS_KEY_ID",
    [KEY_SECRET] = "AWS_SECRET_ACCESS_KEY",
    [KEY_SESSION] = "AWS_SESSION_TOKEN",
};

static bool read_aws_file(const char *path, const char *profile, Arena *arena, const char **keys,
                          Error *error) {
    Paths lines = {0};
    if (!lines_read(path, arena, &lines, error))
        return false;
    const char *heading = arena_printf(arena, "[%s]", profile ? profile : "default");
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
           REFUSE(error, "%s has no aws_access_key_id and aws_secret_access_key under %s", path, heading);
}

// As for AWS's own tools, keys in the environment come before a profile in the usual file.
static bool read_aws_keys(const RemoteSettings *settings, Arena *arena, const char **keys, Error *error) {
    const char *profile = settings_profile(settings);
    if (settings->credentials_file)
        return read_aws_file(settings->credentials_file, profile, arena, keys, error);
    if (profile && !getenv(key_names[KEY_ID]))
        return read_aws_file(settings_aws_file(arena), profile, arena, keys, error);
    for (int key = 0; key < KEY_COUNT; key++)
        keys[key] = getenv(key_names[key]);
    return (keys[KEY_ID] && keys[KEY_SECRET]) ||
           REFUSE(error, "`credentials: aws_keys` needs credentials_file, a profile, or %s and %s",
                  key_names[KEY_ID], key_names[KEY_SECRET]);
}

static bool add_aws_keys(const RemoteSettings *settings, const HttpRequest *request, Arena *arena, CURL *curl,
                         struct curl_slist **headers, Error *error) {
    const char *keys[KEY_COUNT] = {0};
    // libcurl would hand the session's token on to whatever host a redirect names.
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 0L);
    return read_aws_keys(settings, arena, keys, error) &&
           (!settings->requester_pays || http_add_header(headers, error, "x-amz-request-payer: requester")) &&
           aws_sign(&(AwsKeys){keys[KEY_ID], keys[KEY_SECRET], keys[KEY_SESSION]}, settings_region(settings),
                    request, time(NULL), headers, arena, error);
}

bool credentials_authorize(void *untyped, const HttpRequest *request, CURL *curl, struct curl_slist **headers,
                           bool was_refused, Error *error) {
    Credentials *credentials = untyped;
    const RemoteSettings *settings = credentials->settings;
    Arena arena = {0};
    bool ok = true;
    if (settings->credentials == CREDENTIALS_SERVICE_ACCOUNT)
        ok = token_add_header(&credentials->token, headers, was_refused, error);
    else if (settings->credentials == CREDENTIALS_TOKEN_FILE)
        ok = add_token_file(settings->credentials_file, &arena, headers, error);
    else if (settings->credentials == CREDENTIALS_AWS_KEYS)
        ok = add_aws_keys(settings, request, &arena, curl, headers, error);
    arena_destroy(&arena);
    return ok;
}
