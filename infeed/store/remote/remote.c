#include "infeed/store/remote/remote.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

static const Scheme scheme_https = {"https://"}, scheme_http = {"http://"};
static const Scheme *const schemes[] = {&scheme_gcs, &scheme_s3, &scheme_https, &scheme_http};

static bool check_credentials(const Scheme *scheme, CredentialsKind kind, Error *error) {
    bool is_bearer = kind == CREDENTIALS_SERVICE_ACCOUNT || kind == CREDENTIALS_TOKEN_FILE;
    if (scheme == &scheme_gcs && !is_bearer && kind != CREDENTIALS_NONE)
        return REFUSE(error, "a gs:// path needs `credentials`: service_account, token_file or none");
    if (scheme == &scheme_s3 && kind != CREDENTIALS_AWS_KEYS && kind != CREDENTIALS_NONE)
        return REFUSE(error, "an s3:// path needs `credentials`: aws_keys or none");
    return scheme->list || kind != CREDENTIALS_AWS_KEYS ||
           REFUSE(error, "`credentials: aws_keys` needs an s3:// path");
}

bool remote_connect(Remote *remote, const char *url, Error *error) {
    if (remote->scheme)
        return text_starts_with(url, remote->scheme->prefix) ||
               REFUSE(error, "if one of a source's paths starts with %s, all must", remote->scheme->prefix);
    const Scheme *const *scheme = schemes;
    while (!text_starts_with(url, (*scheme)->prefix))
        if (++scheme == schemes + COUNT_OF(schemes))
            return REFUSE(error, "a URL must start with gs://, s3://, https:// or http://, not %.*s://",
                          (int)strcspn(url, ":"), url);
    const RemoteSettings *settings = &remote->settings;
    if (!check_credentials(*scheme, settings->credentials, error))
        return false;
    remote->scheme = *scheme;
    remote->client = (HttpClient){.ca_file = settings->ca_file,
                                  .stall_timeout = settings->stall_timeout,
                                  .retry_timeout = settings->retry_timeout,
                                  .authorize = credentials_authorize,
                                  .context = &remote->credentials,
                                  .lock = PTHREAD_MUTEX_INITIALIZER};
    return fetcher_open(&remote->fetcher, (int)settings->connections, &remote->cache, error) &&
           credentials_open(&remote->credentials, settings, remote->arena, error);
}

void remote_close(Remote *remote) {
    if (!remote->scheme)
        return;
    remote->client.is_stopping = true;
    fetcher_close(&remote->fetcher);
    credentials_close(&remote->credentials);
    http_client_close(&remote->client);
    remote->scheme = NULL;
}

BucketPath remote_split(Remote *remote, const char *url) {
    const char *bucket = url + strlen(remote->scheme->prefix);
    size_t length = strcspn(bucket, "/");
    return (BucketPath){arena_strndup(remote->arena, bucket, length),
                        bucket + length + (bucket[length] != '\0')};
}

DataFile remote_file(Remote *remote, const char *path, const char *url, const char *etag, int64_t size,
                     int64_t modified) {
    Object *object = ARENA_NEW(remote->arena, Object);
    // A signed URL changes while its file does not.
    uint64_t place = text_hash(remote->scheme->list ? url : path, mix64(size) + (uint64_t)modified);
    *object = (Object){remote, url, etag, text_hash(etag ? etag : "", place)};
    return (DataFile){path, size, size_multiply(max64(modified, 0), NS_PER_SECOND), -1, object};
}

int64_t remote_parse_time(const char *text) {
    struct tm parts = {0};
    return text && strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) ? timegm(&parts) : 0;
}

bool remote_read(const DataFile *file, int64_t first, int64_t end,
                 bool (*take)(void *context, int64_t offset, Bytes bytes, Error *error), void *context,
                 Error *error) {
    const Object *object = file->object;
    Remote *remote = object->remote;
    bool has_only_time = !object->etag && !remote->scheme->list;
    HttpRequest request = {.url = object->url,
                           .name = file->path,
                           .headers = {remote->scheme->read_header},
                           .first = first,
                           .end = end,
                           .take = take,
                           .context = context,
                           .etag = object->etag,
                           .size = file->size,
                           .modified = has_only_time ? file->modified_ns / NS_PER_SECOND : 0};
    HttpResponse response = {0};
    bool ok = first == end || http_send(&remote->client, &request, &response, error);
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

bool remote_read_into(const DataFile *file, int64_t offset, int64_t size, void *out, Error *error) {
    return remote_read(file, offset, offset + size, copy_part, &(Destination){out, offset}, error);
}

bool remote_upload(Remote *remote, const char *url, Bytes content, Error *error) {
    if (!remote->scheme->upload_request)
        return FAIL(error, ERROR_IO, "cannot write %s: a web server is only read", url);
    HttpRequest request = remote->scheme->upload_request(remote, remote_split(remote, url));
    HttpResponse response;
    request.name = url;
    request.body = content;
    request.headers[0] = "Content-Type: application/octet-stream";
    bool ok = http_send(&remote->client, &request, &response, error);
    free(response.body);
    return ok || FAIL_AT(error, "cannot write %s", url);
}
