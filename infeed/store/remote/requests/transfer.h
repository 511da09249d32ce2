// One attempt at a request, through libcurl.
#pragma once

#include "infeed/store/remote/requests/request.h"
#include "infeed/store/remote/requests/response.h"

// Lasts through all the attempts.
typedef struct {
    HttpClient *client;
    const HttpRequest *request;
    HttpResponse *response;
    int64_t next;    // the first byte of the range that is still wanted
    const char *url; // of this attempt: the request's, or where that led before
    int64_t active_ns;
    curl_off_t moved;
    bool is_checked, is_hopeless;
    Error *error;
} Transfer;

// After a failure, `is_hopeless` says whether another attempt would fail too.
bool transfer_attempt(const char *url, CURL *curl, Transfer *transfer, Error *error);
