#include "infeed/store/remote/auth/aws_signature.h"

#include <ctype.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    uint8_t bytes[SHA256_DIGEST_LENGTH];
} Digest;

typedef struct {
    const char *name, *value;
} Header;

static const char *hexadecimal(const Digest *digest, Arena *arena) {
    char *text = arena_alloc(arena, 2 * sizeof digest->bytes + 1, 1);
    for (size_t i = 0; i < sizeof digest->bytes; i++)
        sprintf(text + 2 * i, "%02x", digest->bytes[i]);
    return text;
}

// The name in lower case, and the value with single spaces between its words.
static Header canonical_header(const char *line, Arena *arena) {
    size_t length = strcspn(line, ":");
    char *name = arena_strndup(arena, line, length), *value = arena_alloc(arena, strlen(line) + 1, 1);
    for (char *c = name; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    char *out = value;
    for (const char *c = line + length + (line[length] != '\0'); *c; c++)
        if (*c != ' ' || (out > value && c[1] && c[1] != ' '))
            *out++ = *c;
    return (Header){name, value};
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const Header *)a)->name, ((const Header *)b)->name);
}

static const char *canonical_request(const HttpRequest *request, const struct curl_slist *lines,
                                     const char **names, Arena *arena) {
    Header *headers = NULL;
    size_t count = 0;
    for (; lines; lines = lines->next)
        *ARENA_PUSH(arena, headers, count) = canonical_header(lines->data, arena);
    if (headers)
        qsort(headers, count, sizeof *headers, compare_names);
    const char *listed = "", *payload = "";
    *names = "";
    for (size_t i = 0; i < count; i++) {
        listed = arena_printf(arena, "%s%s:%s\n", listed, headers[i].name, headers[i].value);
        *names = arena_printf(arena, "%s%s%s", *names, i ? ";" : "", headers[i].name);
        if (strcmp(headers[i].name, "x-amz-content-sha256") == 0)
            payload = headers[i].value;
    }
    const char *path = request->url + http_origin_length(request->url), *query = strchrnul(path, '?');
    return arena_printf(arena, "%s\n%.*s\n%s\n%s\n%s\n%s", request->method ? request->method : "GET",
                        (int)(query - path), path, query + (*query != '\0'), listed, *names, payload);
}

bool aws_sign(const AwsKeys *keys, const char *region, const HttpRequest *request, time_t now,
              struct curl_slist **headers, Arena *arena, Error *error) {
    char stamp[sizeof "20130524T000000Z"];
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", gmtime_r(&now, &(struct tm){0}));
    const char *origin = arena_strndup(arena, request->url, http_origin_length(request->url)),
               *host = strrchr(origin, '@') ? strrchr(origin, '@') + 1 : basename(origin);
    // Host is set here so that what is signed is what is sent.
    if (!http_add_header(headers, error, "Host: %s", host) ||
        !http_add_header(headers, error, "x-amz-date: %s", stamp) ||
        (keys->session && keys->session[0] &&
         !http_add_header(headers, error, "x-amz-security-token: %s", keys->session)))
        return false;
    const char *names, *canonical = canonical_request(request, *headers, &names, arena),
                       *day = arena_strndup(arena, stamp, strcspn(stamp, "T")),
                       *scope = arena_printf(arena, "%s/%s/s3/aws4_request", day, region),
                       *secret = arena_printf(arena, "AWS4%s", keys->secret);
    Digest digest = {0};
    bool ok = SHA256((const uint8_t *)canonical, strlen(canonical), digest.bytes);
    // Each result is the key for the next text.
    const char *texts[] = {
        day, region, "s3", "aws4_request",
        arena_printf(arena, "AWS4-HMAC-SHA256\n%s\n%s\n%s", stamp, scope, hexadecimal(&digest, arena))};
    for (size_t i = 0; ok && i < COUNT_OF(texts); i++) {
        Digest key = digest;
        ok = HMAC(EVP_sha256(), i ? (const void *)key.bytes : secret, (int)(i ? sizeof key : strlen(secret)),
                  (const uint8_t *)texts[i], strlen(texts[i]), digest.bytes, NULL);
    }
    return (ok || FAIL(error, ERROR_IO, "OpenSSL cannot sign the request")) &&
           http_add_header(headers, error,
                           "Authorization: AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                           keys->id, scope, names, hexadecimal(&digest, arena));
}
