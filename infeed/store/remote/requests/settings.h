// The keys of a source that only a URL needs.
#pragma once

#include "base/args.h"

typedef enum {
    CREDENTIALS_UNSAID,
    CREDENTIALS_NONE,
    CREDENTIALS_SERVICE_ACCOUNT,
    CREDENTIALS_TOKEN_FILE,
    CREDENTIALS_AWS_KEYS
} CredentialsKind;

typedef struct {
    int credentials;
    const char *credentials_file, *profile, *region, *endpoint, *metadata_endpoint, *ca_file,
        *billing_project;
    bool requester_pays;
    int64_t connections;
    double stall_timeout, retry_timeout;
} RemoteSettings;

extern const Arg remote_args[];

// The key's value, or else the variable's, or else the fallback. As a URL, without a last slash.
const char *settings_endpoint(Arena *arena, const char *given, const char *variable, const char *fallback);

// NULL if none is named.
const char *settings_profile(const RemoteSettings *settings);

// Where AWS's own tools keep their keys.
const char *settings_aws_file(Arena *arena);

const char *settings_region(const RemoteSettings *settings);
