#include "daemon/accept.h"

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
    pthread_mutex_lock(&lock);
    if (spare >= 0)
        close(spare);
    for (long client; (client = syscall(SYS_accept4, listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;)
        close((int)client);
    accept_prepare();
    pthread_mutex_unlock(&lock);
}

int accept4(int fd, __SOCKADDR_ARG addr, socklen_t *addr_len, int flags) {
    int client = (int)syscall(SYS_accept4, fd, addr.__sockaddr__, addr_len, flags);
    if (client >= 0 || (errno != EMFILE && errno != ENFILE && errno != ENOBUFS && errno != ENOMEM))
        return client;
    log_warning("cannot accept connections: %m");
    turn_away(fd);
    errno = EAGAIN;
    return -1;
}
