#include "daemon/monitor/http.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "daemon/monitor/metrics.h"
#include "daemon/monitor/status_page.h"
#include "daemon/rpc/sockets.h"

enum { MAX_CONNECTIONS = 128, LIFETIME_SECONDS = 5, CONNECTION_MEMORY = 16 * 1024 };

#define PLAIN_TEXT "text/plain; charset=utf-8"

static unsigned write_metrics(ServiceState *service, FILE *out) {
    metrics_write(service, out);
    return MHD_HTTP_OK;
}

static unsigned write_health(ServiceState *service, FILE *out) {
    (void)service;
    fputs("ok\n", out);
    return MHD_HTTP_OK;
}

static unsigned write_readiness(ServiceState *service, FILE *out) {
    fputs(service->is_draining ? "draining\n" : "ok\n", out);
    return service->is_draining ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK;
}

static unsigned write_status(ServiceState *service, FILE *out) {
    page_write(service, out);
    return MHD_HTTP_OK;
}

static const struct Page {
    const char *path, *type;
    unsigned (*write)(ServiceState *service, FILE *out);
} pages[] = {
    {.path = "/metrics", .type = "text/plain; version=0.0.4; charset=utf-8", .write = write_metrics},
    {.path = "/healthz", .type = PLAIN_TEXT, .write = write_health},
    {.path = "/readyz", .type = PLAIN_TEXT, .write = write_readiness},
    {.path = "/", .type = "text/html; charset=utf-8", .write = write_status},
};

static unsigned write_page(ServiceState *service, const char *method, const char *path, const char **type,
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
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    MHD_add_response_header(response, "Content-Security-Policy",
                            "default-src 'none'; style-src 'unsafe-inline'");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

// The library's own timeout starts again with every byte, so a slow client could hold its place for ever.
typedef struct {
    List in_connections;
    int socket;
    int64_t opened_ns;
} Connection;

static void expire_connections(Http *http) {
    int remaining = http->connection_count;
    LIST_EACH (node, &http->connections) {
        const Connection *connection = CONTAINER_OF(node, Connection, in_connections);
        // The oldest also make way when it gets crowded.
        if (remaining-- > MAX_CONNECTIONS / 2 ||
            clock_now() - connection->opened_ns > LIFETIME_SECONDS * NS_PER_SECOND)
            shutdown(connection->socket, SHUT_RDWR);
    }
}

static void track(void *untyped, struct MHD_Connection *handle, void **state,
                  enum MHD_ConnectionNotificationCode event) {
    Http *http = untyped;
    Connection *connection = *state;
    if (event == MHD_CONNECTION_NOTIFY_STARTED && (*state = connection = malloc(sizeof *connection))) {
        *connection = (Connection){
            .socket = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
            clock_now()};
        list_append(&http->connections, &connection->in_connections);
        http->connection_count++;
        expire_connections(http);
    } else if (connection) {
        list_remove(&connection->in_connections);
        http->connection_count--;
        free(connection);
    }
}

static void run(uv_timer_t *timer) {
    Http *http = CONTAINER_OF(timer, Http, timeout);
    MHD_UNSIGNED_LONG_LONG wait_ms;
    MHD_run(http->server);
    if (MHD_get_timeout(http->server, &wait_ms) == MHD_YES)
        uv_timer_start(timer, run, wait_ms + 1, 0);
}

void http_tick(Http *http) {
    if (!http->server)
        return;
    expire_connections(http);
    run(&http->timeout); // after it was at a limit, only a run makes the library listen again
}

static void on_event(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    run(&CONTAINER_OF(poll, Http, events)->timeout);
}

bool http_start(Http *http, uv_loop_t *loop, const Address *address, const Tls *tls, ServiceState *service,
                Error *error) {
    list_init(&http->connections);
    int listener = sockets_listen_tcp(address, error);
    if (listener < 0)
        return FAIL_AT(error, "metrics (choose another address, or `--metrics off`)");
    struct MHD_OptionItem keys[] = {
        {tls ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, tls ? (void *)tls->key : NULL},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, tls ? (void *)tls->certificate : NULL},
        {MHD_OPTION_END, 0, NULL}};
    http->server =
        MHD_start_daemon(MHD_USE_EPOLL | (tls ? MHD_USE_TLS : 0), 0, NULL, NULL, answer, service,
                         MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
                         MHD_OPTION_NOTIFY_CONNECTION, track, http, MHD_OPTION_ARRAY, keys,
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
