#include "infeed/store/remote/requests/response.h"

#include <ctype.h>
#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define MAX_BODY_BYTES (64 * MIB)

void http_read_header(HttpResponse *response, Bytes header) {
    Text line = {0};
    text_append(&line, "%.*s", (int)header.size, (const char *)header.data);
    line.chars[strcspn(line.chars, "\r\n")] = '\0';
    char *value = line.chars + strcspn(line.chars, ": "), *slash = strrchr(value, '/');
    value += strspn(value, ": \t");
    if (text_starts_with(line.chars, "HTTP/")) { // a redirect has several answers
        *response = (HttpResponse){strtol(value, NULL, 10), .size = -1, .body = response->body};
    } else if (strncasecmp(line.chars, "ETag:", strlen("ETag:")) == 0) {
        text_append(&response->etag, "%s", value);
    } else if (strncasecmp(line.chars, "Last-Modified:", strlen("Last-Modified:")) == 0) {
        response->modified = max64(curl_getdate(value, NULL), 0);
    } else if (strncasecmp(line.chars, "Content-Range:", strlen("Content-Range:")) == 0 && slash) {
        response->range_first = strtoll(value + strcspn(value, " "), NULL, 10);
        response->size = isdigit((unsigned char)slash[1]) ? strtoll(slash + 1, NULL, 10) : -1;
    } else if (strncasecmp(line.chars, "Content-Length:", strlen("Content-Length:")) == 0 &&
               response->status == 200) {
        response->size = strtoll(value, NULL, 10);
    } else if (strncasecmp(line.chars, "Retry-After:", strlen("Retry-After:")) == 0) {
        int64_t seconds = isdigit((unsigned char)*value) ? strtoll(value, NULL, 10)
                                                         : curl_getdate(value, NULL) - time(NULL);
        response->wait_seconds = max64(response->wait_seconds, seconds);
    } else if (strncasecmp(line.chars, "RateLimit:", strlen("RateLimit:")) == 0 && response->status == 429) {
        // Hugging Face's way to say it: "resolvers";r=0;t=55
        const char *reset = strstr(value, "t=");
        response->wait_seconds =
            max64(response->wait_seconds, reset ? strtoll(reset + strlen("t="), NULL, 10) : 0);
    }
}

bool http_keep_body(HttpResponse *response, Bytes bytes, Error *error) {
    if ((int64_t)(response->body_size + bytes.size) > MAX_BODY_BYTES)
        return FAIL(error, ERROR_IO, "the answer is larger than %s", text_size(MAX_BODY_BYTES).chars);
    char *larger = realloc(response->body, response->body_size + bytes.size + 1);
    if (!larger)
        return FAIL_NO_MEMORY(error);
    memcpy(larger + response->body_size, bytes.data, bytes.size);
    response->body = larger;
    response->body[response->body_size += bytes.size] = '\0';
    return true;
}

Text http_cause(const char *body) {
    static const char *const openings[] = {"<Code>", "\"reason\"", "\"error\""};
    Text cause = {0};
    for (size_t i = 0; body && i < COUNT_OF(openings) && !cause.chars[0]; i++) {
        const char *word = strstr(body, openings[i]);
        char letters[41];
        if (word && sscanf(word + strlen(openings[i]) + strspn(word + strlen(openings[i]), ": \""),
                           "%40[A-Za-z_]", letters) == 1)
            text_append(&cause, " (%s)", letters);
    }
    return cause;
}

bool http_is_refusal(const HttpResponse *response) {
    return response->status == 401 || strstr(http_cause(response->body).chars, "ExpiredToken");
}
