// The examples in "Signature Calculations for the Authorization Header", in S3's API reference.
#include "infeed/store/remote/auth/aws_signature.h"

#include "tests/unit/unit.h"

#define BUCKET "https://examplebucket.s3.amazonaws.com"
#define NO_PAYLOAD "x-amz-content-sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

enum { MAY_24_2013 = 1369353600 };

static void assert_signature(HttpRequest request, const char *const *lines, const char *signature) {
    AwsKeys keys = {"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"};
    struct curl_slist *headers = NULL;
    Arena arena = {0};
    for (; *lines; lines++)
        headers = curl_slist_append(headers, *lines);
    assert_true(aws_sign(&keys, "us-east-1", &request, MAY_24_2013, &headers, &arena, &(Error){0}));
    const char *all = "";
    for (const struct curl_slist *header = headers; header; header = header->next)
        all = arena_printf(&arena, "%s%s\n", all, header->data);
    assert_contains(all, "Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/aws4_request,");
    assert_contains(all, signature);
    curl_slist_free_all(headers);
    arena_destroy(&arena);
}

TEST(the_published_examples_are_matched) {
    assert_signature((HttpRequest){BUCKET "/test.txt"},
                     (const char *[]){NO_PAYLOAD, "Range: bytes=0-9", NULL},
                     "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
    assert_signature((HttpRequest){BUCKET "/?max-keys=2&prefix=J"}, (const char *[]){NO_PAYLOAD, NULL},
                     "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7");
    assert_signature(
        (HttpRequest){BUCKET "/test%24file.text", .method = "PUT"},
        (const char *[]){
            "Date: Fri, 24 May 2013 00:00:00 GMT", "x-amz-storage-class: REDUCED_REDUNDANCY",
            "x-amz-content-sha256: 44ce7dd67c959e0d3524ffac1771dfbba87d2b6b4b4e99e42034a8b803f8b072", NULL},
        "98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd");
}

RUN_TESTS(cmocka_unit_test(the_published_examples_are_matched))
