#include "daemon/rpc/shm_socket.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/xalloc.h"
#include "daemon/rpc/sockets.h"

// A client sends its token at once, so those that linger make way for new ones.
enum { MAX_CONNECTIONS = 64 };
enum { LENGTH_BYTES = 4, MAX_MESSAGE_BYTES = 16 * 1024 };

// A listener or a connection.
typedef struct Socket {
    uv_pipe_t pipe;
    List node;
    ShmSocket *shm_socket;
    char path[sizeof(struct sockaddr_un)];
    Offer *offer; // that keeps it
    uint8_t input[LENGTH_BYTES + MAX_MESSAGE_BYTES];
    size_t received;
} Socket;

static Socket *add_socket(ShmSocket *shm_socket, List *list) {
    Socket *socket = xalloc(sizeof *socket); // libuv stops listening until a connection is accepted
    socket->shm_socket = shm_socket;
    uv_pipe_init(shm_socket->loop, &socket->pipe, false);
    list_append(list, &socket->node);
    return socket;
}

static void free_socket(uv_handle_t *handle) {
    free(handle);
}

static void close_socket(Socket *socket) {
    if (socket->offer)
        socket->offer->kept = NULL;
    else if (!socket->path[0])
        socket->shm_socket->connection_count--;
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
    size_t wanted = connection->offer ? sizeof connection->input : TOKEN_BYTES;
    *buffer = uv_buf_init((char *)connection->input + connection->received, wanted - connection->received);
}

static void redeem_token(Socket *connection) {
    LIST_EACH (node, &connection->shm_socket->offers) {
        Offer *offer = CONTAINER_OF(node, Offer, in_offers);
        if (!same_token(offer->token, connection->input))
            continue;
        send_descriptor(connection, offer->descriptor);
        list_remove(&offer->in_offers);
        if (offer->on_message) {
            list_remove(&connection->node);
            connection->shm_socket->connection_count--;
            connection->received = 0;
            connection->offer = offer;
            offer->kept = connection;
            return;
        }
    }
    close_socket(connection);
}

// False if the next message can never fit.
static bool deliver_messages(Socket *connection) {
    while (connection->received >= LENGTH_BYTES) {
        size_t size = load_le32(connection->input);
        if (size > connection->received - LENGTH_BYTES)
            return size <= MAX_MESSAGE_BYTES;
        connection->offer->on_message(connection->offer, (Bytes){connection->input + LENGTH_BYTES, size});
        connection->received -= LENGTH_BYTES + size;
        memmove(connection->input, connection->input + LENGTH_BYTES + size, connection->received);
    }
    return true;
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
    (void)buffer;
    Socket *connection = (Socket *)stream;
    Offer *offer = connection->offer;
    connection->received += max64(size, 0);
    if (size < 0 || (offer && !deliver_messages(connection))) {
        close_socket(connection);
        if (offer)
            offer->on_message(offer, (Bytes){0});
    } else if (!offer && connection->received == TOKEN_BYTES) {
        redeem_token(connection);
    }
}

static void free_write(uv_write_t *write, int status) {
    (void)status; // a broken socket also ends its reading
    free(write);
}

bool shm_socket_send(Offer *offer, const ProtobufCMessage *message, Error *error) {
    uint32_t size = protobuf_c_message_get_packed_size(message);
    uv_write_t *write = malloc(sizeof *write + LENGTH_BYTES + size);
    if (!write)
        return FAIL_NO_MEMORY(error);
    uint8_t *bytes = memcpy(write + 1, &(uint32_t){htole32(size)}, LENGTH_BYTES);
    protobuf_c_message_pack(message, bytes + LENGTH_BYTES);
    int result = uv_write(write, (uv_stream_t *)&offer->kept->pipe,
                          &(uv_buf_t){(char *)bytes, LENGTH_BYTES + size}, 1, free_write);
    if (result != 0)
        free(write);
    return result == 0 ||
           FAIL(error, ERROR_IO, "cannot write to the client's socket: %s", uv_strerror(result));
}

static void on_connection(uv_stream_t *listener, int status) {
    ShmSocket *shm_socket = ((Socket *)listener)->shm_socket;
    if (status != 0)
        return;
    Socket *connection = add_socket(shm_socket, &shm_socket->connections);
    if (++shm_socket->connection_count > MAX_CONNECTIONS)
        close_socket(CONTAINER_OF(shm_socket->connections.next, Socket, node));
    if (uv_accept(listener, (uv_stream_t *)&connection->pipe) != 0 ||
        uv_read_start((uv_stream_t *)&connection->pipe, lend_buffer, on_read) != 0)
        close_socket(connection);
}

static bool listen_at(ShmSocket *shm_socket, const char *prefix, const char *suffix, Error *error) {
    char path[sizeof(struct sockaddr_un)];
    snprintf(path, sizeof path, "%s%s", prefix, suffix);
    int descriptor = sockets_listen_unix(path, error);
    if (descriptor < 0)
        return false;
    Socket *listener = add_socket(shm_socket, &shm_socket->listeners);
    memcpy(listener->path, path, sizeof path);
    uv_pipe_open(&listener->pipe, descriptor);
    int result = uv_listen((uv_stream_t *)&listener->pipe, SOMAXCONN, on_connection);
    return result == 0 || FAIL(error, ERROR_IO, "cannot listen on %s: %s", path, uv_strerror(result));
}

static bool fill_random(void *out, size_t size, Error *error) {
    return getentropy(out, size) == 0 || FAIL(error, ERROR_IO, "cannot get random bytes: %m");
}

bool shm_socket_init(ShmSocket *shm_socket, uv_loop_t *loop, Error *error) {
    *shm_socket = (ShmSocket){.loop = loop};
    list_init(&shm_socket->offers);
    list_init(&shm_socket->listeners);
    list_init(&shm_socket->connections);
    uint64_t unique;
    if (!fill_random(&unique, sizeof unique, error))
        return false;
    snprintf(shm_socket->abstract_name, sizeof shm_socket->abstract_name, "infeedd-%016" PRIx64, unique);
    return listen_at(shm_socket, "@", shm_socket->abstract_name, error);
}

bool shm_socket_listen_beside(ShmSocket *shm_socket, const char *path, Error *error) {
    return listen_at(shm_socket, path, SHM_SOCKET_SUFFIX, error);
}

void shm_socket_close(ShmSocket *shm_socket) {
    LIST_EACH (node, &shm_socket->listeners)
        close_socket(CONTAINER_OF(node, Socket, node));
    LIST_EACH (node, &shm_socket->connections)
        close_socket(CONTAINER_OF(node, Socket, node));
}

bool shm_socket_offer(ShmSocket *shm_socket, Offer *offer, Error *error) {
    if (!fill_random(offer->token, TOKEN_BYTES, error))
        return false;

    list_append(&shm_socket->offers, &offer->in_offers);
    return true;
}

void shm_socket_withdraw(Offer *offer) {
    if (offer->in_offers.next)
        list_remove(&offer->in_offers);
    if (offer->kept)
        close_socket(offer->kept);
}
