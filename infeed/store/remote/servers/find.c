#include "infeed/store/remote/servers/find.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/parallel.h"
#include "base/progress.h"
#include "infeed/store/listing.h"

#define WILDCARDS "*?["

enum { MAX_LISTED = 2000000 };

static bool list(Server *server, const char *prefix, Error *error) {
    if (server->listed_prefix && text_starts_with(prefix, server->listed_prefix))
        return true;
    BucketPath path = server_split(server, prefix);
    Files files = {0};
    const char *page = NULL;
    ProgressBar bar;
    progress_begin(&bar, "listing objects", 0);
    bool ok = true;
    for (int pages = 0; ok && (pages == 0 || page); pages++) {
        HttpResponse response;
        ok = server->scheme->list(server, path, &page, &files, &response, error) ||
             FAIL_AT(error, "cannot list the bucket %s%s", server->scheme->prefix, path.bucket);
        free(response.body);
        if (response.status == 401 || response.status == 403)
            server->listing_denied = *error;
        if (ok && (files.count > MAX_LISTED || pages > MAX_LISTED / 100))
            ok = REFUSE(error, "more than %d objects start with %s", MAX_LISTED, prefix);
        progress_add(&bar, files.count - bar.done);
    }
    progress_end(&bar);
    if (!ok)
        return false;
    files_sort(&files);
    server->listed_prefix = prefix;
    server->listed = files;
    return true;
}

static const DataFile *first_from(const Files *files, const char *prefix) {
    size_t low = 0, high = files->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strcmp(files->at[middle].path, prefix) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return files->at + low;
}

// As on a disk, a folder stands for its files at any depth, except hidden ones.
static bool matches(const char *pattern, const char *path) {
    if (fnmatch(pattern, path, FNM_PATHNAME | FNM_PERIOD | FNM_LEADING_DIR | FNM_NOESCAPE) != 0 ||
        !*basename(path))
        return false;
    for (; (pattern = strchr(pattern, '/')); pattern++)
        path = strchr(path, '/') + 1;
    while ((path = strchr(path, '/')))
        if (files_is_hidden(++path))
            return false;
    return true;
}

static bool add_matches(Server *server, const char *url, size_t shared, Files *files, Error *error) {
    Arena *arena = server->arena;
    size_t before = files->count, length = strlen(url),
           bucket_end = strlen(server->scheme->prefix) + strlen(server_split(server, url).bucket);
    if (strcspn(url, WILDCARDS) < bucket_end || bucket_end == strlen(server->scheme->prefix))
        return REFUSE(error, "%s must name one bucket, without a wildcard", url);
    const char *pattern = arena_strndup(arena, url, length - (url[length - 1] == '/')),
               *prefix = length == bucket_end ? arena_printf(arena, "%s/", url)
                                              : arena_strndup(arena, url, strcspn(url, WILDCARDS));
    // One listing serves all the shards of a range.
    if (!list(server, shared > bucket_end ? arena_strndup(arena, url, shared) : prefix, error))
        return false;
    const Files *listed = &server->listed;
    for (const DataFile *file = listed->count ? first_from(listed, prefix) : NULL;
         file && file < listed->at + listed->count && text_starts_with(file->path, prefix); file++)
        if (matches(pattern, file->path))
            *ARENA_PUSH(arena, files->at, files->count) = *file;
    return files->count > before || REFUSE(error, "no object matches %s", url);
}

static bool find_by_listing(Server *server, const Paths *urls, Files *files, Error *error) {
    size_t shared = strcspn(urls->at[0], WILDCARDS);
    for (size_t i = 1; i < urls->count; i++)
        while (strncmp(urls->at[0], urls->at[i], shared) != 0)
            shared--;
    // Paths in different folders may have a whole bucket between them.
    for (size_t i = 0; i < urls->count; i++)
        if (strchr(urls->at[i] + shared, '/'))
            shared = 0;
    for (size_t i = 0; i < urls->count; i++)
        if (!add_matches(server, urls->at[i], shared, files, error))
            return false;
    return true;
}

typedef struct {
    Server *server;
    HttpRequest request;
    HttpResponse response;
    ProgressBar *bar;
} Inquiry;

static bool inquire(void *inquiries, size_t number, Error *error) {
    Inquiry *inquiry = (Inquiry *)inquiries + number;
    HttpResponse *response = &inquiry->response;
    bool ok = http_send(&inquiry->server->client, &inquiry->request, response, error);
    progress_add(inquiry->bar, 1);
    if (response->status == HTTP_BEYOND_END) {
        response->size = 0;
        return true;
    }
    if (!ok && response->status / 100 == 4)
        error->kind = ERROR_INVALID;
    return (ok && (!inquiry->request.take || response->size >= 0 ||
                   FAIL(error, ERROR_IO, "the server does not give its size"))) ||
           FAIL_AT(error, "cannot read %s", inquiry->request.name);
}

static bool add_answer(const Inquiry *inquiry, Files *files, Error *error) {
    Server *server = inquiry->server;
    const HttpResponse *response = &inquiry->response;
    if (server->scheme->add_described)
        return server->scheme->add_described(server, server_split(server, inquiry->request.name), response,
                                             files, error);
    const char *etag = response->etag.chars[0] ? arena_strdup(server->arena, response->etag.chars) : NULL;
    DataFile file = server_file(server, inquiry->request.name, inquiry->request.url, etag, response->size,
                                response->modified);
    files_push(server->arena, files, &file);
    return true;
}

static bool inquire_all(Inquiry *inquiries, size_t count, Files *files, Error *error) {
    ProgressBar bar;
    progress_begin(&bar, "asking about files", count);
    for (size_t i = 0; i < count; i++)
        inquiries[i].bar = &bar;
    bool ok = parallel_each(count, inquire, inquiries, error);
    progress_end(&bar);
    for (size_t i = 0; i < count; i++) {
        ok = ok && add_answer(&inquiries[i], files, error);
        free(inquiries[i].response.body);
    }
    return ok;
}

static bool are_exact_names(Server *server, const Paths *urls) {
    for (size_t i = 0; i < urls->count; i++)
        if (strpbrk(urls->at[i], WILDCARDS) || !*basename(server_split(server, urls->at[i]).name))
            return false;
    return true;
}

// A listing comes first, since it describes a thousand objects in one request, and a name may be a folder's.
static bool find_in_buckets(Server *server, const Paths *urls, Files *files, Error *error) {
    if (!are_exact_names(server, urls))
        return find_by_listing(server, urls, files, error);
    size_t before = files->count;
    if (!server->listing_denied.kind && find_by_listing(server, urls, files, error))
        return true;
    if (!server->listing_denied.kind)
        return false;
    files->count = before;
    Inquiry *inquiries = arena_alloc(server->arena, urls->count, sizeof *inquiries);
    for (size_t i = 0; i < urls->count; i++) {
        inquiries[i] =
            (Inquiry){server, server->scheme->describe_request(server, server_split(server, urls->at[i]))};
        inquiries[i].request.name = urls->at[i];
    }
    return inquire_all(inquiries, urls->count, files, error) ||
           FAIL_AT(error, "%s; and by its exact name", server->listing_denied.message);
}

// Without the password and the query, which may be secrets.
static const char *public_part(Server *server, const char *url) {
    const char *host = url + strlen(server->scheme->prefix), *at = memrchr(host, '@', strcspn(host, "/?"));
    host = at ? at + 1 : host;
    return arena_printf(server->arena, "%s%.*s", server->scheme->prefix, (int)strcspn(host, "?#"), host);
}

static bool find_on_web(Server *server, const Paths *urls, Files *files, Error *error) {
    Arena *arena = server->arena;
    Inquiry *inquiries = arena_alloc(arena, urls->count, sizeof *inquiries);
    for (size_t i = 0; i < urls->count; i++) {
        inquiries[i] = (Inquiry){
            server, server_first_byte(server, http_escape(arena, urls->at[i], ":/?#[]@!$&'()*+,;=%"))};
        const char *path = inquiries[i].request.name = public_part(server, urls->at[i]);
        if (strchr(path, '*') || !*basename(path))
            return REFUSE(
                error, "a web server cannot be listed, so %s must name its files, as in train-{0000..0146}",
                path);
    }
    return inquire_all(inquiries, urls->count, files, error);
}

bool find_on_server(Server *server, const Paths *urls, Files *files, Error *error) {
    return (server->scheme->list ? find_in_buckets : find_on_web)(server, urls, files, error);
}
