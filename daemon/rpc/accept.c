#include "daemon/rpc/accept.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/log.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int spare = -1;

void accept_prepare(void) {
    spare = open("/", O_PATH | O_CLOEXEC);
}

static void turn_away(int listener) {
    if (spare >= 0)
        close(spare);
    for (long client; (client = syscall(SYS_accept4, listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;)
        close((int)client);
    accept_prepare();
}

// Listeners take turns, or one would give a client the place that another has freed. None of them blocks.
int accept4(int fd, __SOCKADDR_ARG addr, socklen_t *addr_len, int flags) {
    pthread_mutex_lock(&lock);
    if (spare < 0) // a file was opened in its place
        accept_prepare();
    int client = (int)syscall(SYS_accept4, fd, addr.__sockaddr__, addr_len, flags), cause = errno;
    bool is_short = client < 0 && (cause == EMFILE || cause == ENFILE || cause == ENOBUFS || cause == ENOMEM);
    if (is_short) {
        log_warning("cannot accept connections: %m");
        turn_away(fd);
    }
    pthread_mutex_unlock(&lock);
    errno = is_short ? EAGAIN : cause;
    return client;
}
