#include "daemon/handoff.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/un.h>
#include <unistd.h>

#include "daemon/sockets.h"

// A client sends its token at once, so those that linger make way for new ones.
enum { MOST_CONNECTIONS = 64 };

// A listener or a connection. libuv's streams close the connections that arrive while descriptors run out.
typedef struct {
    uv_pipe_t pipe;
    List node;
    Handoff *handoff;
    char path[sizeof(struct sockaddr_un)];
    uint8_t token[TOKEN_BYTES];
    size_t received;
} Socket;

static Socket *add_socket(Handoff *handoff, List *list) {
    Socket *socket = calloc(1, sizeof *socket);
    if (socket) {
        socket->handoff = handoff;
        uv_pipe_init(handoff->loop, &socket->pipe, false);
        list_append(list, &socket->node);
    }
    return socket;
}

static void free_socket(uv_handle_t *handle) {
    free(handle);
}

static void close_socket(Socket *socket) {
    if (!socket->path[0])
        socket->handoff->connection_count--;
    else if (socket->path[0] != '@')
        unlink(socket->path);
    list_remove(&socket->node);
    uv_close((uv_handle_t *)&socket->pipe, free_socket);
}

static void send_descriptor(Socket *connection, int descriptor) {
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof descriptor)];
    } control = {.bytes = {0}};
    control.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof descriptor), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &descriptor, sizeof descriptor);
    struct msghdr message = {.msg_iov = &(struct iovec){"", 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    uv_os_fd_t socket;
    if (uv_fileno((uv_handle_t *)&connection->pipe, &socket) == 0)
        sendmsg(socket, &message, MSG_NOSIGNAL);
}

// Takes the same time wherever they differ.
static bool same_token(const uint8_t *a, const uint8_t *b) {
    uint8_t difference = 0;
    for (int i = 0; i < TOKEN_BYTES; i++)
        difference |= a[i] ^ b[i];
    return difference == 0;
}

static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
    (void)suggested;
    Socket *connection = (Socket *)handle;
    *buffer =
        uv_buf_init((char *)connection->token + connection->received, TOKEN_BYTES - connection->received);
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
    (void)buffer;
    Socket *connection = (Socket *)stream;
    connection->received += max64(size, 0);
    if (size >= 0 && connection->received < TOKEN_BYTES)
        return;
    LIST_EACH (node, &connection->handoff->offers) {
        Offer *offer = CONTAINER_OF(node, Offer, in_offers);
        if (size > 0 && same_token(offer->token, connection->token)) {
            send_descriptor(connection, offer->descriptor);
            handoff_withdraw(offer);
        }
    }
    close_socket(connection);
}

static void on_connection(uv_stream_t *listener, int status) {
    Handoff *handoff = ((Socket *)listener)->handoff;
    Socket *connection = status == 0 ? add_socket(handoff, &handoff->connections) : NULL;
    if (!connection)
        return;
    if (++handoff->connection_count > MOST_CONNECTIONS)
        close_socket(CONTAINER_OF(handoff->connections.next, Socket, node));
    if (uv_accept(listener, (uv_stream_t *)&connection->pipe) != 0 ||
        uv_read_start((uv_stream_t *)&connection->pipe, lend_buffer, on_read) != 0)
        close_socket(connection);
}

static bool listen_at(Handoff *handoff, const char *prefix, const char *suffix, Error *error) {
    char path[sizeof(struct sockaddr_un)];
    snprintf(path, sizeof path, "%s%s", prefix, suffix);
    int descriptor = sockets_listen_unix(path, error);
    if (descriptor < 0)
        return false;
    Socket *listener = add_socket(handoff, &handoff->listeners);
    if (!listener) {
        close(descriptor);
        return FAIL_NO_MEMORY(error);
    }
    memcpy(listener->path, path, sizeof path);
    uv_pipe_open(&listener->pipe, descriptor);
    int result = uv_listen((uv_stream_t *)&listener->pipe, SOMAXCONN, on_connection);
    return result == 0 || FAIL(error, ERROR_IO, "cannot listen on %s: %s", path, uv_strerror(result));
}

static bool fill_random(void *out, size_t size, Error *error) {
    return getentropy(out, size) == 0 || FAIL(error, ERROR_IO, "cannot get random bytes: %m");
}

bool handoff_init(Handoff *handoff, uv_loop_t *loop, Error *error) {
    *handoff = (Handoff){.loop = loop};
    list_init(&handoff->offers);
    list_init(&handoff->listeners);
    list_init(&handoff->connections);
    uint64_t unique;
    if (!fill_random(&unique, sizeof unique, error))
        return false;
    snprintf(handoff->abstract_name, sizeof handoff->abstract_name, "infeedd-%016" PRIx64, unique);
    return listen_at(handoff, "@", handoff->abstract_name, error);
}

bool handoff_listen_beside(Handoff *handoff, const char *path, Error *error) {
    return listen_at(handoff, path, HANDOFF_SUFFIX, error);
}

void handoff_close(Handoff *handoff) {
    LIST_EACH (node, &handoff->listeners)
        close_socket(CONTAINER_OF(node, Socket, node));
    LIST_EACH (node, &handoff->connections)
        close_socket(CONTAINER_OF(node, Socket, node));
}

bool handoff_offer(Handoff *handoff, Offer *offer, int descriptor, Error *error) {
    if (!fill_random(offer->token, TOKEN_BYTES, error))
        return false;
    offer->descriptor = descriptor;
    list_append(&handoff->offers, &offer->in_offers);
    return true;
}

void handoff_withdraw(Offer *offer) {
    if (offer->in_offers.next)
        list_remove(&offer->in_offers);
}
