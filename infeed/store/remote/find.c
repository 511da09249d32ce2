// From URLs to files: a bucket is listed, and a web server is asked about each.
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/parallel.h"
#include "infeed/store/listing.h"
#include "infeed/store/remote/remote.h"

#define WILDCARDS "*?["

enum { MOST_LISTED = 2000000 };

static bool list(Remote *remote, const char *prefix, Error *error) {
    if (remote->listed_prefix && text_starts_with(prefix, remote->listed_prefix))
        return true;
    BucketPath path = remote_split(remote, prefix);
    Files files = {0};
    const char *page = NULL;
    for (int pages = 0; pages == 0 || page; pages++) {
        if (!remote->scheme->list(remote, path, &page, &files, error))
            return FAIL_AT(error, "cannot list the bucket %s%s", remote->scheme->prefix, path.bucket);
        if (files.count > MOST_LISTED || pages > MOST_LISTED / 100)
            return REFUSE(error, "more than %d objects start with %s", MOST_LISTED, prefix);
    }
    files_sort(&files);
    remote->listed_prefix = prefix;
    remote->listed = files;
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

static bool add_matches(Remote *remote, const char *url, size_t shared, Files *files, Error *error) {
    Arena *arena = remote->arena;
    size_t before = files->count, length = strlen(url),
           bucket_end = strlen(remote->scheme->prefix) + strlen(remote_split(remote, url).bucket);
    if (strcspn(url, WILDCARDS) < bucket_end || bucket_end == strlen(remote->scheme->prefix))
        return REFUSE(error, "%s must name one bucket, without a wildcard", url);
    const char *pattern = arena_strndup(arena, url, length - (url[length - 1] == '/')),
               *prefix = length == bucket_end ? arena_printf(arena, "%s/", url)
                                              : arena_strndup(arena, url, strcspn(url, WILDCARDS));
    // One listing serves all the shards of a range.
    if (!list(remote, shared > bucket_end ? arena_strndup(arena, url, shared) : prefix, error))
        return false;
    const Files *listed = &remote->listed;
    for (const DataFile *file = listed->count ? first_from(listed, prefix) : NULL;
         file && file < listed->at + listed->count && text_starts_with(file->path, prefix); file++)
        if (matches(pattern, file->path))
            *ARENA_PUSH(arena, files->at, files->count) = *file;
    return files->count > before || REFUSE(error, "no object matches %s", url);
}

static bool find_in_buckets(Remote *remote, const Paths *urls, Files *files, Error *error) {
    size_t shared = strcspn(urls->at[0], WILDCARDS);
    for (size_t i = 1; i < urls->count; i++)
        while (strncmp(urls->at[0], urls->at[i], shared) != 0)
            shared--;
    // Paths in different folders may have a whole bucket between them.
    for (size_t i = 0; i < urls->count; i++)
        if (strchr(urls->at[i] + shared, '/'))
            shared = 0;
    for (size_t i = 0; i < urls->count; i++)
        if (!add_matches(remote, urls->at[i], shared, files, error))
            return false;
    return true;
}

typedef struct {
    Remote *remote;
    const char *url, *path;
    HttpResponse response;
} Inquiry;

static bool ignore_part(void *context, int64_t offset, Bytes bytes, Error *error) {
    (void)context, (void)offset, (void)bytes, (void)error;
    return true;
}

// By its first byte, since a signed URL allows no HEAD. That also shows whether ranges are served.
static bool inquire(void *inquiries, size_t number, Error *error) {
    Inquiry *inquiry = (Inquiry *)inquiries + number;
    HttpResponse *response = &inquiry->response;
    HttpRequest request = {inquiry->url, inquiry->path, .end = 1, .take = ignore_part};
    bool ok = http_send(&inquiry->remote->client, &request, response, error);
    free(response->body);
    if (response->status == HTTP_BEYOND_END) {
        response->size = 0;
        return true;
    }
    if (!ok && response->status / 100 == 4)
        error->kind = ERROR_INVALID;
    return (ok && (response->size >= 0 || FAIL(error, ERROR_IO, "the server does not give its size"))) ||
           FAIL_AT(error, "cannot read %s", inquiry->path);
}

// Without the password and the query, which may be secrets.
static const char *public_part(Remote *remote, const char *url) {
    const char *host = url + strlen(remote->scheme->prefix), *at = memrchr(host, '@', strcspn(host, "/?"));
    host = at ? at + 1 : host;
    return arena_printf(remote->arena, "%s%.*s", remote->scheme->prefix, (int)strcspn(host, "?#"), host);
}

static bool find_on_web(Remote *remote, const Paths *urls, Files *files, Error *error) {
    Arena *arena = remote->arena;
    Inquiry *inquiries = arena_alloc(arena, urls->count, sizeof *inquiries);
    for (size_t i = 0; i < urls->count; i++) {
        inquiries[i] = (Inquiry){remote, http_escape(arena, urls->at[i], ":/?#[]@!$&'()*+,;=%"),
                                 public_part(remote, urls->at[i])};
        if (strchr(inquiries[i].path, '*') || !*basename(inquiries[i].path))
            return REFUSE(
                error, "a web server cannot be listed, so %s must name its files, as in train-{0000..0146}",
                inquiries[i].path);
    }
    if (!parallel_each(urls->count, inquire, inquiries, "asking about file", error))
        return false;
    for (const Inquiry *one = inquiries; one < inquiries + urls->count; one++) {
        const char *etag = one->response.etag.chars;
        *ARENA_PUSH(arena, files->at, files->count) =
            remote_file(remote, one->path, one->url, etag[0] ? arena_strdup(arena, etag) : NULL,
                        one->response.size, one->response.modified);
    }
    return true;
}

bool remote_find(Remote *remote, const Paths *urls, Files *files, Error *error) {
    for (size_t i = 0; i < urls->count; i++)
        if (!remote_connect(remote, urls->at[i], error))
            return false;
    return (remote->scheme->list ? find_in_buckets : find_on_web)(remote, urls, files, error);
}
