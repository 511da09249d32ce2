#include "infeed/store/remote/auth/service_key.h"

#include <jansson.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// Writing is for `index: beside`.
#define SCOPE "https://www.googleapis.com/auth/devstorage.read_write"
#define GRANT "urn%3Aietf%3Aparams%3Aoauth%3Agrant-type%3Ajwt-bearer"

enum { LIFE_SECONDS = 3600 };

static const char *base64_url(const void *data, size_t size, Arena *arena) {
    char *text = arena_alloc(arena, size / 3 + 2, 4);
    EVP_EncodeBlock((uint8_t *)text, data, (int)size);
    for (char *c = text; *c; c++)
        *c = (char)(*c == '+' ? '-' : *c == '/' ? '_' : *c == '=' ? '\0' : *c);
    return text;
}

// Takes the object.
static const char *encode(json_t *object, Arena *arena) {
    size_t size = json_dumpb(object, NULL, 0, JSON_COMPACT);
    char *text = arena_alloc(arena, size + 1, 1);
    json_dumpb(object, text, size, JSON_COMPACT);
    json_decref(object);
    return base64_url(text, size, arena);
}

// NULL unless `pem` is an RSA key.
static const char *sign(const char *text, const char *pem, Arena *arena) {
    BIO *input = BIO_new_mem_buf(pem, -1);
    // The empty password keeps OpenSSL from asking the terminal for one.
    EVP_PKEY *key = input ? PEM_read_bio_PrivateKey(input, NULL, NULL, (char[]){""}) : NULL;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    size_t size = key && EVP_PKEY_base_id(key) == EVP_PKEY_RSA ? EVP_PKEY_size(key) : 0;
    uint8_t *signature = arena_alloc(arena, size + 1, 1);
    bool ok = size && context && EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, key) == 1 &&
              EVP_DigestSign(context, signature, &size, (const uint8_t *)text, strlen(text)) == 1;
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);
    BIO_free(input);
    ERR_clear_error(); // or libcurl would take them for its own
    return ok ? base64_url(signature, size, arena) : NULL;
}

static bool make_request(json_t *file, const char *path, Arena *arena, HttpRequest *request, Error *error) {
    const char *email, *pem, *url, *id = NULL;
    if (json_unpack(file, "{s:s, s:s, s:s, s?s}", "client_email", &email, "private_key", &pem, "token_uri",
                    &url, "private_key_id", &id) != 0)
        return REFUSE(error,
                      "%s is not a service account's key: JSON in UTF-8 with client_email, private_key and "
                      "token_uri. For an access token, use `credentials: token_file`",
                      path);
    json_int_t now = time(NULL);
    const char *claims = arena_printf(
        arena, "%s.%s", encode(json_pack("{s:s, s:s, s:s*}", "alg", "RS256", "typ", "JWT", "kid", id), arena),
        encode(json_pack("{s:s, s:s, s:s, s:I, s:I}", "iss", email, "scope", SCOPE, "aud", url, "iat", now,
                         "exp", now + LIFE_SECONDS),
               arena));
    const char *signature = sign(claims, pem, arena);
    if (!signature)
        return REFUSE(error, "the private_key in %s is not an RSA key in PEM", path);
    const char *body = arena_printf(arena, "grant_type=%s&assertion=%s.%s", GRANT, claims, signature);
    *request = (HttpRequest){arena_strdup(arena, url), "the key's token_uri", .method = "POST",
                             .body = text_bytes(body)};
    return true;
}

bool service_key_request(Bytes content, const char *path, Arena *arena, HttpRequest *request, Error *error) {
    content = bytes_without_order_mark(content);
    json_t *file = json_loadb((const char *)content.data, content.size, 0, NULL);
    bool ok = make_request(file, path, arena, request, error);
    json_decref(file);
    return ok;
}
