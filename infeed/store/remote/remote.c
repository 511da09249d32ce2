#include "infeed/store/remote/remote.h"

#include <string.h>

#include "infeed/store/remote/servers/find.h"
#include "infeed/store/remote/servers/gcs.h"
#include "infeed/store/remote/servers/s3.h"

typedef struct {
    Remote remote;
    CacheOptions cache;
    Server server;
    Fetcher fetcher;
} HttpRemote;

static bool check_web_credentials(CredentialsKind kind, Error *error) {
    return kind != CREDENTIALS_AWS_KEYS || REFUSE(error, "`credentials: aws_keys` needs an s3:// path");
}

static const Scheme scheme_https = {.prefix = "https://", .check_credentials = check_web_credentials};
static const Scheme scheme_http = {.prefix = "http://", .check_credentials = check_web_credentials};
static const Scheme *const schemes[] = {&scheme_gcs, &scheme_s3, &scheme_https, &scheme_http};

static bool check_payer(const RemoteSettings *settings, const Scheme *scheme, Error *error) {
    if (settings->requester_pays && settings->credentials != CREDENTIALS_AWS_KEYS)
        return REFUSE(
            error,
            "requester_pays needs an s3:// path and `credentials: aws_keys`; for gs://, set billing_project");
    return !settings->billing_project ||
           (scheme == &scheme_gcs && settings->credentials != CREDENTIALS_NONE) ||
           REFUSE(error, "billing_project needs a gs:// path and credentials; for s3://, set requester_pays");
}

static HttpRemote *http_remote(Remote *remote) {
    return CONTAINER_OF(remote, HttpRemote, remote);
}

// Makes it ready for URLs like this one.
static bool connect_for(HttpRemote *self, const char *url, Error *error) {
    Server *server = &self->server;
    if (self->remote.is_connected)
        return text_starts_with(url, server->scheme->prefix) ||
               REFUSE(error, "if one of a source's paths starts with %s, all must", server->scheme->prefix);
    const Scheme *const *scheme = schemes;
    while (!text_starts_with(url, (*scheme)->prefix))
        if (++scheme == schemes + COUNT_OF(schemes))
            return REFUSE(error, "a URL must start with gs://, s3://, https:// or http://, not %.*s://",
                          (int)strcspn(url, ":"), url);
    if (!(*scheme)->check_credentials(server->settings.credentials, error) ||
        !check_payer(&server->settings, *scheme, error))
        return false;
    self->remote.is_connected = true;
    return server_open(server, *scheme, error) && fetcher_open(&self->fetcher, server, &self->cache, error);
}

bool remote_find(Remote *remote, const Paths *urls, Files *files, Error *error) {
    for (size_t i = 0; i < urls->count; i++)
        if (!connect_for(http_remote(remote), urls->at[i], error))
            return false;
    return find_on_server(&http_remote(remote)->server, urls, files, error);
}

static bool read_now(const DataFile *file, int64_t offset, int64_t size, void *out, Error *error) {
    return server_read_into(&http_remote(file->object->remote)->server, file, offset, size, out, error);
}

static void expect(const DataFile *file, int64_t first, int64_t end) {
    fetcher_expect(&http_remote(file->object->remote)->fetcher, file, first, end);
}

static bool advance(Read *read) {
    return fetcher_advance(&http_remote(read->file->object->remote)->fetcher, read);
}

Remote *remote_create(const RemoteSettings *settings, const CacheOptions *cache, Arena *arena) {
    HttpRemote *self = ARENA_NEW(arena, HttpRemote);
    self->remote = (Remote){.find = remote_find,
                            .read = read_now,
                            .expect = expect,
                            .advance = advance,
                            .abandon = fetcher_abandon};
    self->cache = *cache;
    self->server = (Server){.remote = &self->remote, .settings = *settings, .arena = arena};
    return &self->remote;
}

void remote_close(Remote *remote) {
    if (!remote->is_connected)
        return;
    HttpRemote *self = http_remote(remote);
    self->server.client.is_stopping = true;
    token_interrupt(&self->server.credentials.token);
    fetcher_close(&self->fetcher);
    server_close(&self->server);
    remote->is_connected = false;
}

bool remote_upload(Remote *remote, const char *url, Bytes content, Error *error) {
    return server_upload(&http_remote(remote)->server, url, content, error);
}
