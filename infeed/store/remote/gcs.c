// Google Cloud Storage's JSON API. An object is pinned by its generation.
#include <jansson.h>
#include <stdlib.h>

#include "infeed/store/remote/remote.h"

static const char *objects_url(Remote *remote, const char *api, const char *bucket) {
    Arena *arena = remote->arena;
    return arena_printf(arena, "%s/%s/v1/b/%s/o",
                        settings_endpoint(arena, remote->settings.endpoint, "STORAGE_EMULATOR_HOST",
                                          "https://storage.googleapis.com"),
                        api, http_escape(arena, bucket, ""));
}

// 64-bit numbers come as strings.
static int64_t number_in(const json_t *item, const char *key) {
    const json_t *value = json_object_get(item, key);
    return json_is_string(value)    ? strtoll(json_string_value(value), NULL, 10)
           : json_is_integer(value) ? json_integer_value(value)
                                    : -1;
}

static bool add_items(Remote *remote, const char *bucket, const char *base, const json_t *items,
                      Files *files) {
    Arena *arena = remote->arena;
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        const char *name = json_string_value(json_object_get(item, "name"));
        if (!name || number_in(item, "size") < 0 || number_in(item, "generation") < 0)
            return false;
        *ARENA_PUSH(arena, files->at, files->count) =
            remote_file(remote, arena_printf(arena, "gs://%s/%s", bucket, name),
                        arena_printf(arena, "%s/%s?alt=media&generation=%" PRId64, base,
                                     http_escape(arena, name, ""), number_in(item, "generation")),
                        NULL, number_in(item, "size"),
                        remote_parse_time(json_string_value(json_object_get(item, "timeCreated"))));
    }
    return true;
}

static bool list(Remote *remote, BucketPath prefix, const char **page, Files *files, Error *error) {
    Arena *arena = remote->arena;
    const char *base = objects_url(remote, "storage", prefix.bucket);
    HttpRequest request = {
        arena_printf(arena, "%s?fields=nextPageToken,items(name,size,generation,timeCreated)&prefix=%s%s%s",
                     base, http_escape(arena, prefix.name, ""), *page ? "&pageToken=" : "",
                     http_escape(arena, *page ? *page : "", "")),
        prefix.bucket};
    HttpResponse response;
    bool ok = http_send(&remote->client, &request, &response, error);
    json_t *listing = ok ? json_loadb(response.body, response.body_size, 0, NULL) : NULL;
    ok = ok && ((json_is_object(listing) &&
                 add_items(remote, prefix.bucket, base, json_object_get(listing, "items"), files)) ||
                FAIL(error, ERROR_IO, "the answer is not a listing of Cloud Storage's; check `endpoint`"));
    const char *next = json_string_value(json_object_get(listing, "nextPageToken"));
    *page = next && *next ? arena_strdup(arena, next) : NULL;
    json_decref(listing);
    free(response.body);
    return ok;
}

static HttpRequest upload_request(Remote *remote, BucketPath path) {
    return (HttpRequest){arena_printf(remote->arena, "%s?uploadType=media&name=%s",
                                      objects_url(remote, "upload/storage", path.bucket),
                                      http_escape(remote->arena, path.name, "")),
                         .method = "POST"};
}

// Without that header, an object with `Content-Encoding: gzip` comes unpacked and whole.
const Scheme scheme_gcs = {"gs://", "Accept-Encoding: gzip", list, upload_request};
