// What a server's answer says.
#pragma once

#include "base/error.h"
#include "base/text.h"

typedef struct {
    long status;
    Text etag;
    int64_t size, modified; // of the whole object; seconds since 1970
    int64_t range_first;    // that the server says it sends
    int64_t wait_seconds;   // that it asks for before the next request
    char *body;             // without `take`; the caller frees it, also after a failure
    size_t body_size;
} HttpResponse;

enum { HTTP_NOT_FOUND = 404, HTTP_CHANGED = 412, HTTP_BEYOND_END = 416 };

// Takes in one line of an answer's head.
void http_read_header(HttpResponse *response, Bytes header);

bool http_keep_body(HttpResponse *response, Bytes bytes, Error *error);

// The word that S3 or Cloud Storage gives as the cause, in brackets. The rest of the body may echo
// credentials.
Text http_cause(const char *body);

// Whether it refuses the credentials.
bool http_is_refusal(const HttpResponse *response);
