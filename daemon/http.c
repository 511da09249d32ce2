#include "daemon/http.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/metrics.h"
#include "daemon/sockets.h"

enum { MOST_CONNECTIONS = 128, IDLE_SECONDS = 5, CONNECTION_MEMORY = 16 * 1024 };

#define PLAIN_TEXT "text/plain; charset=utf-8"

static unsigned write_metrics(Service *service, FILE *out) {
    metrics_write(service, out);
    return MHD_HTTP_OK;
}

static unsigned write_health(Service *service, FILE *out) {
    (void)service;
    fputs("ok\n", out);
    return MHD_HTTP_OK;
}

static const struct Page {
    const char *path, *type;
    unsigned (*write)(Service *service, FILE *out);
} pages[] = {
    {"/metrics", "text/plain; version=0.0.4; charset=utf-8", write_metrics},
    {"/healthz", PLAIN_TEXT, write_health},
};

static unsigned write_page(Service *service, const char *method, const char *path, const char **type,
                           FILE *out) {
    *type = PLAIN_TEXT;
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0) {
        fputs("only GET and HEAD are allowed\n", out);
        return MHD_HTTP_METHOD_NOT_ALLOWED;
    }
    Text paths = {0};
    for (const struct Page *page = pages; page < pages + COUNT_OF(pages); page++) {
        if (strcmp(path, page->path) == 0) {
            *type = page->type;
            return page->write(service, out);
        }
        text_list(&paths, page->path);
    }
    fprintf(out, "there is no such page; the pages are %s\n", paths.chars);
    return MHD_HTTP_NOT_FOUND;
}

// Answers as soon as the headers are in, so a body is never read.
static enum MHD_Result answer(void *service, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **state) {
    (void)version, (void)upload, (void)upload_size, (void)state;
    char *body = NULL;
    size_t size;
    const char *type;
    FILE *out = open_memstream(&body, &size);
    if (!out)
        return MHD_NO;
    unsigned status = write_page(service, method, path, &type, out);
    struct MHD_Response *response =
        fclose(out) == 0 ? MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_COPY) : NULL;
    free(body);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static void run(uv_timer_t *timer) {
    Http *http = CONTAINER_OF(timer, Http, timeout);
    MHD_UNSIGNED_LONG_LONG wait_ms;
    MHD_run(http->server);
    if (MHD_get_timeout(http->server, &wait_ms) == MHD_YES)
        uv_timer_start(timer, run, wait_ms + 1, 0);
}

static void on_event(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    run(&CONTAINER_OF(poll, Http, events)->timeout);
}

bool http_start(Http *http, uv_loop_t *loop, const Address *address, Service *service, Error *error) {
    int listener = sockets_listen_tcp(address, error);
    if (listener < 0)
        return FAIL_AT(error, "metrics (choose another address, or `--metrics off`)");
    http->server = MHD_start_daemon(
        MHD_USE_EPOLL, 0, NULL, NULL, answer, service, MHD_OPTION_LISTEN_SOCKET, listener,
        MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY, MHD_OPTION_END);
    if (!http->server)
        return FAIL(error, ERROR_IO, "cannot serve metrics on %s", address->text);
    uv_timer_init(loop, &http->timeout);
    uv_poll_init(loop, &http->events, MHD_get_daemon_info(http->server, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
    uv_poll_start(&http->events, UV_READABLE, on_event);
    run(&http->timeout); // the first run adds the listener to the descriptor
    return true;
}

void http_close(Http *http) {
    if (!http->server)
        return;
    uv_close((uv_handle_t *)&http->events, NULL);
    uv_close((uv_handle_t *)&http->timeout, NULL);
    MHD_stop_daemon(http->server);
    http->server = NULL;
}
