#include "infeed/store/remote/servers/server.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

bool server_open(Server *server, const Scheme *scheme, Error *error) {
    const RemoteSettings *settings = &server->settings;
    server->scheme = scheme;
    server->client = (HttpClient){.ca_file = settings->ca_file,
                                  .stall_timeout = settings->stall_timeout,
                                  .retry_timeout = settings->retry_timeout,
                                  .can_renew = settings->credentials > CREDENTIALS_NONE,
                                  .authorize = credentials_authorize,
                                  .context = &server->credentials,
                                  .redirects.lock = PTHREAD_MUTEX_INITIALIZER,
                                  .lock = PTHREAD_MUTEX_INITIALIZER};
    return credentials_open(&server->credentials, settings, server->arena, error);
}

void server_close(Server *server) {
    credentials_close(&server->credentials);
    http_client_close(&server->client);
    server->scheme = NULL;
}

BucketPath server_split(Server *server, const char *url) {
    const char *bucket = url + strlen(server->scheme->prefix);
    size_t length = strcspn(bucket, "/");
    return (BucketPath){arena_strndup(server->arena, bucket, length),
                        bucket + length + (bucket[length] != '\0')};
}

DataFile server_file(Server *server, const char *path, const char *url, const char *etag, int64_t size,
                     int64_t modified) {
    Object *object = ARENA_NEW(server->arena, Object);
    // A signed URL changes while its file does not.
    uint64_t place = text_hash(server->scheme->list ? url : path, mix64(size) + (uint64_t)modified);
    *object = (Object){
        .remote = server->remote, .url = url, .etag = etag, .key = text_hash(etag ? etag : "", place)};
    return (DataFile){path, size, size_multiply(max64(modified, 0), NS_PER_SECOND), -1, object};
}

static bool ignore_part(void *context, int64_t offset, Bytes bytes, Error *error) {
    (void)context, (void)offset, (void)bytes, (void)error;
    return true;
}

HttpRequest server_first_byte(const Server *server, const char *url) {
    return (HttpRequest){url, .headers = {server->scheme->read_header}, .end = 1, .take = ignore_part};
}

int64_t server_parse_time(const char *text) {
    struct tm parts = {0};
    return text && strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) ? timegm(&parts) : 0;
}

bool server_read(Server *server, const DataFile *file, int64_t first, int64_t end,
                 bool (*take)(void *context, int64_t offset, Bytes bytes, Error *error), void *context,
                 Error *error) {
    const Object *object = file->object;
    bool has_only_time = !object->etag && !server->scheme->list;
    HttpRequest request = {.url = object->url,
                           .name = file->path,
                           .headers = {server->scheme->read_header},
                           .first = first,
                           .end = end,
                           .take = take,
                           .context = context,
                           .etag = object->etag,
                           .size = file->size,
                           .modified = has_only_time ? file->modified_ns / NS_PER_SECOND : 0};
    HttpResponse response = {0};
    bool ok = first == end || http_send(&server->client, &request, &response, error);
    free(response.body);
    if (!ok && (response.status == HTTP_CHANGED || response.status == HTTP_NOT_FOUND ||
                response.status == HTTP_BEYOND_END))
        return FAIL(
            error, ERROR_IO,
            "%s has been replaced or removed since it was listed; restart or reload to index it again",
            file->path);
    if (!ok && error->kind == ERROR_INVALID)
        error->kind = ERROR_IO;
    return ok || FAIL_AT(error, "cannot read %s", file->path);
}

typedef struct {
    uint8_t *out;
    int64_t first;
} Destination;

static bool copy_part(void *untyped, int64_t offset, Bytes bytes, Error *error) {
    (void)error;
    const Destination *destination = untyped;
    memcpy(destination->out + (offset - destination->first), bytes.data, bytes.size);
    return true;
}

bool server_read_into(Server *server, const DataFile *file, int64_t offset, int64_t size, void *out,
                      Error *error) {
    return server_read(server, file, offset, offset + size, copy_part, &(Destination){out, offset}, error);
}

bool server_upload(Server *server, const char *url, Bytes content, Error *error) {
    if (!server->scheme->upload_request)
        return FAIL(error, ERROR_IO, "cannot write %s: a web server is only read", url);
    HttpRequest request = server->scheme->upload_request(server, server_split(server, url));
    HttpResponse response;
    request.name = url;
    request.body = content;
    request.headers[0] = "Content-Type: application/octet-stream";
    bool ok = http_send(&server->client, &request, &response, error);
    free(response.body);
    return ok || FAIL_AT(error, "cannot write %s", url);
}
