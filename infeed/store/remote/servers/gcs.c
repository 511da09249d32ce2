#include "infeed/store/remote/servers/gcs.h"

#include <jansson.h>
#include <stdlib.h>

static const char *objects_url(Server *server, const char *api, const char *bucket) {
    Arena *arena = server->arena;
    return arena_printf(arena, "%s/%s/v1/b/%s/o",
                        settings_endpoint(arena, server->settings.endpoint, "STORAGE_EMULATOR_HOST",
                                          "https://storage.googleapis.com"),
                        api, http_escape(arena, bucket, ""));
}

#define OBJECT_FIELDS "name,size,generation,timeCreated"

// The last parameter of every request.
static const char *payer(Server *server) {
    const char *project = server->settings.billing_project;
    return project ? arena_printf(server->arena, "&userProject=%s", http_escape(server->arena, project, ""))
                   : "";
}

// 64-bit numbers come as strings.
static int64_t number_in(const json_t *item, const char *key) {
    const json_t *value = json_object_get(item, key);
    return json_is_string(value)    ? strtoll(json_string_value(value), NULL, 10)
           : json_is_integer(value) ? json_integer_value(value)
                                    : -1;
}

static bool add_item(Server *server, const char *bucket, const char *base, const json_t *item, Files *files) {
    Arena *arena = server->arena;
    const char *name = json_string_value(json_object_get(item, "name"));
    if (!name || number_in(item, "size") < 0 || number_in(item, "generation") < 0)
        return false;
    DataFile file =
        server_file(server, arena_printf(arena, "gs://%s/%s", bucket, name),
                    arena_printf(arena, "%s/%s?alt=media&generation=%" PRId64 "%s", base,
                                 http_escape(arena, name, ""), number_in(item, "generation"), payer(server)),
                    NULL, number_in(item, "size"),
                    server_parse_time(json_string_value(json_object_get(item, "timeCreated"))));
    files_push(arena, files, &file);
    return true;
}

static bool add_items(Server *server, const char *bucket, const char *base, const json_t *items,
                      Files *files) {
    for (size_t i = 0; i < json_array_size(items); i++)
        if (!add_item(server, bucket, base, json_array_get(items, i), files))
            return false;
    return true;
}

static bool list(Server *server, BucketPath prefix, const char **page, Files *files, HttpResponse *response,
                 Error *error) {
    Arena *arena = server->arena;
    const char *base = objects_url(server, "storage", prefix.bucket);
    HttpRequest request = {arena_printf(arena,
                                        "%s?fields=nextPageToken,items(" OBJECT_FIELDS ")&prefix=%s%s%s%s",
                                        base, http_escape(arena, prefix.name, ""), *page ? "&pageToken=" : "",
                                        http_escape(arena, *page ? *page : "", ""), payer(server)),
                           prefix.bucket};
    bool ok = http_send(&server->client, &request, response, error);
    json_t *listing = ok ? json_loadb(response->body, response->body_size, 0, NULL) : NULL;
    ok = ok && ((json_is_object(listing) &&
                 add_items(server, prefix.bucket, base, json_object_get(listing, "items"), files)) ||
                FAIL(error, ERROR_IO, "the answer is not a listing of Cloud Storage's; check `endpoint`"));
    const char *next = json_string_value(json_object_get(listing, "nextPageToken"));
    *page = next && *next ? arena_strdup(arena, next) : NULL;
    json_decref(listing);
    return ok;
}

static HttpRequest describe_request(Server *server, BucketPath path) {
    return (HttpRequest){arena_printf(server->arena, "%s/%s?fields=" OBJECT_FIELDS "%s",
                                      objects_url(server, "storage", path.bucket),
                                      http_escape(server->arena, path.name, ""), payer(server))};
}

static bool add_described(Server *server, BucketPath path, const HttpResponse *response, Files *files,
                          Error *error) {
    json_t *item = json_loadb(response->body, response->body_size, 0, NULL);
    bool ok = add_item(server, path.bucket, objects_url(server, "storage", path.bucket), item, files);
    json_decref(item);
    return ok || FAIL(error, ERROR_IO, "the answer is not an object of Cloud Storage's; check `endpoint`");
}

static HttpRequest upload_request(Server *server, BucketPath path) {
    return (HttpRequest){arena_printf(server->arena, "%s?uploadType=media&name=%s%s",
                                      objects_url(server, "upload/storage", path.bucket),
                                      http_escape(server->arena, path.name, ""), payer(server)),
                         .method = "POST"};
}

static bool check_credentials(CredentialsKind kind, Error *error) {
    return kind == CREDENTIALS_SERVICE_ACCOUNT || kind == CREDENTIALS_TOKEN_FILE ||
           kind == CREDENTIALS_NONE ||
           REFUSE(error, "a gs:// path needs `credentials`: service_account, token_file or none");
}

// Without that header, an object with `Content-Encoding: gzip` comes unpacked and whole.
const Scheme scheme_gcs = {
    .prefix = "gs://",
    .read_header = "Accept-Encoding: gzip",
    .check_credentials = check_credentials,
    .list = list,
    .describe_request = describe_request,
    .add_described = add_described,
    .upload_request = upload_request,
};
