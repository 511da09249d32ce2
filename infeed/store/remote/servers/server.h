// The bucket store or web server that one source's files are on, and blocking requests to it.
#pragma once

#include "infeed/store/files.h"
#include "infeed/store/remote/auth/credentials.h"

typedef struct Scheme Scheme;

typedef struct {
    Remote *remote; // that its files are read through
    RemoteSettings settings;
    Arena *arena;
    const Scheme *scheme; // NULL until it is open
    Credentials credentials;
    HttpClient client;
    const char *listed_prefix;
    Files listed;
    Error listing_denied; // has a kind once the store has refused to list
} Server;

// "gs://bucket/a/b" in parts.
typedef struct {
    const char *bucket, *name;
} BucketPath;

// A kind of store.
struct Scheme {
    const char *prefix;
    const char *read_header; // optional
    bool (*check_credentials)(CredentialsKind kind, Error *error);
    // These are NULL for a plain web server. `list` adds a page of the objects whose names start so, and
    // sets `page` to the next one's token, or to NULL. The caller frees the response's body.
    bool (*list)(Server *server, BucketPath prefix, const char **page, Files *files, HttpResponse *response,
                 Error *error);
    // Asks about one object, which needs no right to list. Unless that is by its first byte, `add_described`
    // reads the answer.
    HttpRequest (*describe_request)(Server *server, BucketPath path);
    bool (*add_described)(Server *server, BucketPath path, const HttpResponse *response, Files *files,
                          Error *error);
    HttpRequest (*upload_request)(Server *server, BucketPath path);
};

// Needs `server_close` also after a failure.
bool server_open(Server *server, const Scheme *scheme, Error *error);

// No request may be under way.
void server_close(Server *server);

// These two are for any thread.
bool server_read(Server *server, const DataFile *file, int64_t first, int64_t end,
                 bool (*take)(void *context, int64_t offset, Bytes bytes, Error *error), void *context,
                 Error *error);
bool server_read_into(Server *server, const DataFile *file, int64_t offset, int64_t size, void *out,
                      Error *error);

bool server_upload(Server *server, const char *url, Bytes content, Error *error);

// For the schemes.
BucketPath server_split(Server *server, const char *url);
DataFile server_file(Server *server, const char *path, const char *url, const char *etag, int64_t size,
                     int64_t modified);
// Asks about a file by its first byte, since a signed URL allows no HEAD. That also shows whether ranges are
// served.
HttpRequest server_first_byte(const Server *server, const char *url);
// Seconds since 1970, from "2024-05-06T07:08:09.123Z".
int64_t server_parse_time(const char *text);
