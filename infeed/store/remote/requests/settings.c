#include "infeed/store/remote/requests/settings.h"

#include <stdlib.h>
#include <string.h>

#include "infeed/store/remote/requests/http.h"

static const char *const kinds[] = {
    [CREDENTIALS_UNSAID] = "unsaid",
    [CREDENTIALS_NONE] = "none",
    [CREDENTIALS_SERVICE_ACCOUNT] = "service_account",
    [CREDENTIALS_TOKEN_FILE] = "token_file",
    [CREDENTIALS_AWS_KEYS] = "aws_keys",
    NULL,
};

const Arg remote_args[] = {
    ARG(RemoteSettings, credentials, ARG_CHOICE,
        "how to sign in; set it for every bucket, even a public one, since `unsaid` only means that it is "
        "not set",
        .fallback = "unsaid", .choices = kinds),
    ARG(RemoteSettings, credentials_file, ARG_PATH,
        "the file with a service account's JSON key, a token, or AWS's credentials", .optional = true),
    ARG(RemoteSettings, profile, ARG_TEXT,
        "the section of AWS's credentials file; if this is not set, $AWS_PROFILE is tried first (default "
        "default)",
        .optional = true),
    ARG(RemoteSettings, region, ARG_TEXT,
        "the region of an S3 bucket; by default $AWS_REGION, $AWS_DEFAULT_REGION or us-east-1",
        .optional = true),
    ARG(RemoteSettings, requester_pays, ARG_BOOL, "accept the charges of an S3 bucket whose requester pays",
        .fallback = "false"),
    ARG(RemoteSettings, billing_project, ARG_TEXT,
        "the project to charge for a gs:// bucket whose requester pays", .optional = true),
    ARG(RemoteSettings, endpoint, ARG_TEXT,
        "the store's URL; by default $STORAGE_EMULATOR_HOST, $AWS_ENDPOINT_URL or the cloud's",
        .optional = true),
    ARG(RemoteSettings, metadata_endpoint, ARG_TEXT,
        "the metadata server that gives service_account its tokens; by default $GCE_METADATA_HOST or the "
        "VM's",
        .optional = true),
    ARG(RemoteSettings, ca_file, ARG_PATH, "the certificates to trust instead of the system's",
        .optional = true),
    ARG(RemoteSettings, connections, ARG_INT, "the most reads in flight", .fallback = "32", .min = 1,
        .max = HTTP_MAX_CONNECTIONS),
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
    return first_given(settings->region, "AWS_REGION", first_given(NULL, "AWS_DEFAULT_REGION", "us-east-1"));
}

const char *settings_profile(const RemoteSettings *settings) {
    return first_given(settings->profile, "AWS_PROFILE", NULL);
}

const char *settings_aws_file(Arena *arena) {
    return first_given(NULL, "AWS_SHARED_CREDENTIALS_FILE",
                       arena_printf(arena, "%s/.aws/credentials", first_given(NULL, "HOME", "")));
}
