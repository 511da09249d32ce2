// A URL is signed as it stands, so each is written in the canonical form: fully escaped, with its parameters
// sorted.
#include "infeed/store/remote/servers/s3.h"

#include <expat.h>
#include <stdlib.h>
#include <string.h>

#define NO_PAYLOAD "x-amz-content-sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

enum { MAX_TEXT_BYTES = 4096 };

static const char *bucket_url(Server *server, const char *bucket) {
    Arena *arena = server->arena;
    const char *region = http_escape(arena, settings_region(&server->settings), ""),
               *name = http_escape(arena, bucket, ""),
               *amazon = arena_printf(arena, "https://s3.%s.amazonaws.com", region),
               *endpoint = settings_endpoint(arena, server->settings.endpoint, "AWS_ENDPOINT_URL", amazon);
    // Amazon prefers the bucket in the host's name, but its certificate does not cover one with a dot.
    return strcmp(endpoint, amazon) == 0 && !strchr(name, '.')
               ? arena_printf(arena, "https://%s.s3.%s.amazonaws.com", name, region)
               : arena_printf(arena, "%s/%s", endpoint, name);
}

typedef struct {
    Server *server;
    const char *bucket, *base;
    Files *files;
    char text[MAX_TEXT_BYTES]; // of the innermost element
    const char *key, *etag, *next;
    int64_t size, modified;
    bool is_listing;
} Page;

static void on_start(void *page, const char *name, const char **attributes) {
    (void)name, (void)attributes;
    ((Page *)page)->text[0] = '\0';
}

static void on_text(void *untyped, const char *text, int length) {
    Page *page = untyped;
    size_t used = strlen(page->text);
    snprintf(page->text + used, sizeof page->text - used, "%.*s", length, text);
}

static void on_end(void *untyped, const char *name) {
    Page *page = untyped;
    Arena *arena = page->server->arena;
    if (strcmp(name, "Key") == 0) {
        page->key = arena_strdup(arena, page->text);
    } else if (strcmp(name, "ETag") == 0) {
        page->etag = arena_printf(arena, page->text[0] == '"' ? "%s" : "\"%s\"", page->text);
    } else if (strcmp(name, "Size") == 0) {
        page->size = max64(strtoll(page->text, NULL, 10), 0);
    } else if (strcmp(name, "LastModified") == 0) {
        page->modified = server_parse_time(page->text);
    } else if (strcmp(name, "NextContinuationToken") == 0 && page->text[0]) {
        page->next = arena_strdup(arena, page->text);
    } else if (strcmp(name, "Contents") == 0 && page->key) {
        *ARENA_PUSH(arena, page->files->at, page->files->count) =
            server_file(page->server, arena_printf(arena, "s3://%s/%s", page->bucket, page->key),
                        arena_printf(arena, "%s/%s", page->base, http_escape(arena, page->key, "/")),
                        page->etag, page->size, page->modified);
        page->key = page->etag = NULL;
    }
    page->is_listing = strcmp(name, "ListBucketResult") == 0;
}

static bool parse(Page *page, const HttpResponse *response, Error *error) {
    XML_Parser parser = XML_ParserCreate(NULL);
    if (!parser)
        return FAIL_NO_MEMORY(error);
    XML_SetUserData(parser, page);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    bool ok = XML_Parse(parser, response->body, (int)response->body_size, true) == XML_STATUS_OK;
    XML_ParserFree(parser);
    return (ok && page->is_listing) ||
           FAIL(error, ERROR_IO, "the answer is not a listing of S3's; check `endpoint`");
}

static bool list(Server *server, BucketPath prefix, const char **token, Files *files, HttpResponse *response,
                 Error *error) {
    Arena *arena = server->arena;
    Page page = {server, prefix.bucket, bucket_url(server, prefix.bucket), files};
    const char *continuation =
        *token ? arena_printf(arena, "continuation-token=%s&", http_escape(arena, *token, "")) : "";
    HttpRequest request = {arena_printf(arena, "%s/?%slist-type=2&prefix=%s", page.base, continuation,
                                        http_escape(arena, prefix.name, "")),
                           prefix.bucket,
                           {NO_PAYLOAD}};
    bool ok = http_send(&server->client, &request, response, error) && parse(&page, response, error);
    if (response->status == 301 ||
        (response->status == 400 && response->body && strstr(response->body, "<Region>")))
        error_format(error, ERROR_INVALID, "it is not in %s; set `region`",
                     settings_region(&server->settings));
    *token = page.next;
    return ok;
}

static const char *object_url(Server *server, BucketPath path) {
    return arena_printf(server->arena, "%s/%s", bucket_url(server, path.bucket),
                        http_escape(server->arena, path.name, "/"));
}

static HttpRequest describe_request(Server *server, BucketPath path) {
    return server_first_byte(server, object_url(server, path));
}

static HttpRequest upload_request(Server *server, BucketPath path) {
    return (HttpRequest){object_url(server, path), .headers[1] = "x-amz-content-sha256: UNSIGNED-PAYLOAD",
                         .method = "PUT"};
}

static bool check_credentials(CredentialsKind kind, Error *error) {
    return kind == CREDENTIALS_AWS_KEYS || kind == CREDENTIALS_NONE ||
           REFUSE(error, "an s3:// path needs `credentials`: aws_keys or none");
}

const Scheme scheme_s3 = {
    .prefix = "s3://",
    .read_header = NO_PAYLOAD,
    .check_credentials = check_credentials,
    .list = list,
    .describe_request = describe_request,
    .upload_request = upload_request,
};
