// A source's files in a bucket or on a web server.
#pragma once

#include "infeed/store/cache.h"
#include "infeed/store/files.h"
#include "infeed/store/remote/credentials.h"
#include "infeed/store/remote/fetcher.h"

typedef struct Scheme Scheme;

struct Remote {
    RemoteSettings settings;
    CacheOptions cache;
    Arena *arena;
    const Scheme *scheme; // NULL until it has met a URL
    Credentials credentials;
    HttpClient client;
    Fetcher fetcher;
    const char *listed_prefix;
    Files listed;
};

// One version of a remote file.
struct Object {
    Remote *remote;
    const char *url, *etag;
    uint64_t key; // a hash of the place and the version
};

// "gs://bucket/a/b" in parts.
typedef struct {
    const char *bucket, *name;
} BucketPath;

struct Scheme {
    const char *prefix;
    const char *read_header; // optional
    // These are NULL for a plain web server. `list` adds a page of the objects whose names start so, and
    // sets `page` to the next one's token, or to NULL.
    bool (*list)(Remote *remote, BucketPath prefix, const char **page, Files *files, Error *error);
    HttpRequest (*upload_request)(Remote *remote, BucketPath path);
};

extern const Scheme scheme_gcs, scheme_s3;

// Makes the remote ready for URLs like this one.
bool remote_connect(Remote *remote, const char *url, Error *error);

// Accepts one that never connected. Ends the requests that are under way.
void remote_close(Remote *remote);

// Adds what each URL or glob matches, which must be something. A folder stands for all that is under it.
bool remote_find(Remote *remote, const Paths *urls, Files *files, Error *error);

// Blocks, and passes the cache by. For any thread.
bool remote_read(const DataFile *file, int64_t first, int64_t end,
                 bool (*take)(void *context, int64_t offset, Bytes bytes, Error *error), void *context,
                 Error *error);
bool remote_read_into(const DataFile *file, int64_t offset, int64_t size, void *out, Error *error);

bool remote_upload(Remote *remote, const char *url, Bytes content, Error *error);

// For the schemes.
BucketPath remote_split(Remote *remote, const char *url);
DataFile remote_file(Remote *remote, const char *path, const char *url, const char *etag, int64_t size,
                     int64_t modified);
// Seconds since 1970, from "2024-05-06T07:08:09.123Z".
int64_t remote_parse_time(const char *text);
