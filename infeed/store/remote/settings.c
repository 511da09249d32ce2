#include "infeed/store/remote/settings.h"

#include <stdlib.h>
#include <string.h>

#include "infeed/store/remote/http.h"

static const char *const kinds[] = {"unsaid", "none", "service_account", "token_file", "aws_keys", NULL};

const Arg remote_args[] = {
    ARG(RemoteSettings, credentials, ARG_CHOICE, "a bucket needs it said", .fallback = "unsaid",
        .choices = kinds),
    ARG(RemoteSettings, credentials_file, ARG_PATH,
        "the token, or AWS's credentials file; without it, AWS_ACCESS_KEY_ID and its fellows",
        .optional = true),
    ARG(RemoteSettings, profile, ARG_TEXT, "in AWS's credentials file", .fallback = "default"),
    ARG(RemoteSettings, region, ARG_TEXT, "of an S3 bucket; by default $AWS_REGION or us-east-1",
        .optional = true),
    ARG(RemoteSettings, endpoint, ARG_TEXT,
        "the store's URL; by default $STORAGE_EMULATOR_HOST, $AWS_ENDPOINT_URL or the cloud's",
        .optional = true),
    ARG(RemoteSettings, metadata_endpoint, ARG_TEXT,
        "for service_account; by default $GCE_METADATA_HOST or the VM's", .optional = true),
    ARG(RemoteSettings, ca_file, ARG_PATH, "the certificates to trust instead of the system's",
        .optional = true),
    ARG(RemoteSettings, connections, ARG_INT, "the most reads in flight", .fallback = "32", .min = 1,
        .max = HTTP_MOST_CONNECTIONS),
    ARG(RemoteSettings, stall_timeout, ARG_NUMBER, "seconds of silence before a request is made again",
        .fallback = "10", .min = 0.1, .max = 3600),
    ARG(RemoteSettings, retry_timeout, ARG_NUMBER, "seconds without progress before a read fails",
        .fallback = "300", .min = 0, .max = 86400),
    {0},
};

static const char *first_given(const char *given, const char *variable, const char *fallback) {
    const char *set = getenv(variable);
    return given ? given : set && *set ? set : fallback;
}

const char *settings_endpoint(Arena *arena, const char *given, const char *variable, const char *fallback) {
    const char *text = first_given(given, variable, fallback);
    int length = (int)strlen(text);
    // The variables usually hold a bare HOST:PORT and mean plain HTTP. A key gets TLS unless it says
    // otherwise.
    return arena_printf(arena, "%s%.*s",
                        strstr(text, "://") ? ""
                        : given             ? "https://"
                                            : "http://",
                        length - (length > 0 && text[length - 1] == '/'), text);
}

const char *settings_region(const RemoteSettings *settings) {
    return first_given(settings->region, "AWS_REGION", "us-east-1");
}
