// The head of an HTTP answer, a service account's key file, and a URL and a header to sign. Nothing is sent.
#include "infeed/store/remote/auth/aws_signature.h"
#include "infeed/store/remote/auth/service_key.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    HttpResponse response = {0};
    for (size_t at = 0, length; at < size; at += length) {
        const uint8_t *end = memchr(data + at, '\n', size - at);
        length = end ? (size_t)(end - data) + 1 - at : size - at;
        http_read_header(&response, (Bytes){data + at, length});
    }
    if (response.wait_seconds < 0)
        abort();
    Arena arena = {0};
    Error error;
    service_key_request((Bytes){data, size}, "key.json", &arena, &(HttpRequest){0}, &error);
    const char *text = arena_strndup(&arena, (const char *)data, size);
    struct curl_slist *headers = curl_slist_append(NULL, text);
    aws_sign(&(AwsKeys){"id", "secret"}, "region", &(HttpRequest){text}, 0, &headers, &arena, &error);
    curl_slist_free_all(headers);
    arena_destroy(&arena);
    return 0;
}
