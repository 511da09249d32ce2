// What is asked of a server, and the client that asks.
#pragma once

#include <curl/curl.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/text.h"
#include "infeed/store/remote/requests/redirects.h"

enum { HTTP_MAX_CONNECTIONS = 256 };

typedef struct HttpRequest HttpRequest;

typedef struct {
    const char *ca_file;
    double stall_timeout, retry_timeout;
    bool is_direct; // never through a proxy or a redirect
    bool can_renew; // whether a 401 is worth another attempt
    // Optional. Adds credentials to one attempt. `was_refused` if the attempt before got a 401.
    bool (*authorize)(void *context, const HttpRequest *request, CURL *curl, struct curl_slist **headers,
                      bool was_refused, Error *error);
    void *context;

    atomic_bool is_stopping, has_worked;
    pthread_mutex_t lock;
    CURL *idle[HTTP_MAX_CONNECTIONS]; // each keeps its connection
    int idle_count;
    Redirects redirects;
} HttpClient;

struct HttpRequest {
    const char *url;
    const char *name;       // for messages, since a URL may hold a secret
    const char *headers[2]; // optional
    const char *method;     // of a request with a body
    Bytes body;

    // With `take`, these bytes of the object go there in order, each once, however many attempts that needs.
    int64_t first, end;
    bool (*take)(void *context, int64_t offset, Bytes bytes, Error *error);
    void *context;
    // Optional: what the object must still be.
    const char *etag;
    int64_t size, modified;
};

bool http_add_header(struct curl_slist **headers, Error *error, const char *format, ...) PRINTF_LIKE(3);

// Of "https://host:port".
size_t http_origin_length(const char *url);

// Percent-encodes all but the unreserved characters and those in `kept`.
const char *http_escape(Arena *arena, const char *text, const char *kept);

// Of the whole process.
typedef struct {
    _Atomic int64_t requests, retries, bytes;
} HttpCounts;

extern HttpCounts http_counts;
