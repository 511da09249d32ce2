#include "infeed/store/remote/requests/request.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

HttpCounts http_counts;

bool http_add_header(struct curl_slist **headers, Error *error, const char *format, ...) {
    char *line;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&line, format, arguments);
    va_end(arguments);
    if (length < 0)
        return FAIL_NO_MEMORY(error);
    bool is_one_line = !strpbrk(line, "\r\n");
    struct curl_slist *longer = is_one_line ? curl_slist_append(*headers, line) : NULL;
    free(line);
    *headers = longer ? longer : *headers;
    return longer || (is_one_line ? FAIL_NO_MEMORY(error)
                                  : FAIL(error, ERROR_IO, "a token or an ETag has more than one line"));
}

const char *http_escape(Arena *arena, const char *text, const char *kept) {
    char *escaped = arena_alloc(arena, 3 * strlen(text) + 1, 1), *out = escaped;
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        out += sprintf(out, isalnum(*c) || strchr("-._~", *c) || strchr(kept, *c) ? "%c" : "%%%02X", *c);
    return escaped;
}

size_t http_origin_length(const char *url) {
    const char *slashes = strstr(url, "://"), *host = slashes ? slashes + strlen("://") : url;
    return host - url + strcspn(host, "/?#");
}
