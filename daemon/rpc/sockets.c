#include "daemon/rpc/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <libgen.h>
#include <limits.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/log.h"

enum { SOCKET_TYPE = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC };

static int listen_at(const struct sockaddr *address, socklen_t length, const char *name, Error *error) {
    int descriptor = socket(address->sa_family, SOCKET_TYPE, 0);
    if (descriptor >= 0 && setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(descriptor, address, length) == 0 && listen(descriptor, SOMAXCONN) == 0)
        return descriptor;
    error_format(error, ERROR_IO, "cannot listen on %s: %m", name);
    if (descriptor >= 0)
        close(descriptor);
    return -1;
}

int sockets_listen_tcp(const Address *address, Error *error) {
    char port[8];
    struct addrinfo *found;
    snprintf(port, sizeof port, "%d", address->port);
    int result = getaddrinfo(address->host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (result != 0) {
        error_format(error, ERROR_IO, "cannot listen on %s: %s", address->text, gai_strerror(result));
        return -1;
    }
    // "localhost" may have both kinds, and IPv6 may be off.
    assert(found);
    const struct addrinfo *chosen = found;
    for (const struct addrinfo *other = found; other && chosen->ai_family != AF_INET; other = other->ai_next)
        if (other->ai_family == AF_INET)
            chosen = other;
    int descriptor = listen_at(chosen->ai_addr, chosen->ai_addrlen, address->text, error);
    freeaddrinfo(found);
    return descriptor;
}

static socklen_t unix_address(struct sockaddr_un *address, const char *name) {
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(address->sun_path, sizeof address->sun_path, "%s", name);
    socklen_t length = offsetof(struct sockaddr_un, sun_path) + strlen(address->sun_path);
    if (name[0] == '@')
        address->sun_path[0] = '\0';
    return length;
}

// Passes if nothing is at the path, or only a socket that nobody listens on.
static bool check_vacant(const char *path, Error *error) {
    struct stat status;
    if (lstat(path, &status) != 0)
        return true;
    if (!S_ISSOCK(status.st_mode))
        return FAIL(error, ERROR_IO, "cannot listen on %s: it exists and is not a socket", path);
    struct sockaddr_un address;
    socklen_t length = unix_address(&address, path);
    int probe = socket(AF_UNIX, SOCKET_TYPE, 0);
    bool is_live = connect(probe, (struct sockaddr *)&address, length) == 0 || errno == EAGAIN;
    close(probe);
    return !is_live ||
           FAIL(error, ERROR_IO, "cannot listen on %s: the address is in use by another program", path);
}

int sockets_listen_unix(const char *name, Error *error) {
    if (name[0] != '@') {
        if (!check_vacant(name, error))
            return -1;
        unlink(name);
    }
    struct sockaddr_un address;
    socklen_t length = unix_address(&address, name);
    return listen_at((struct sockaddr *)&address, length, name, error);
}

static bool prepare_folder(const char *path, bool is_for_group, Error *error) {
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    const char *folder = dirname(copy);
    struct stat status;
    // The umask must not keep `socket_group` from reaching its sockets.
    bool is_there = mkdir(folder, 0755) == 0 ? !is_for_group || chmod(folder, 0755) == 0 : errno == EEXIST;
    if (!is_there || stat(folder, &status) != 0)
        return FAIL(error, ERROR_IO, "cannot listen on %s: cannot create its folder: %m", path);
    // Whoever owns the folder can swap the socket for their own.
    return geteuid() == 0 || status.st_uid == geteuid() || status.st_uid == 0 ||
           FAIL(error, ERROR_IO, "cannot listen on %s: its folder belongs to another user", path);
}

int sockets_lock_path(const char *path, bool is_for_group, Error *error) {
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s.lock", path);
    if (!prepare_folder(path, is_for_group, error))
        return -1;
    for (;;) {
        int lock = open(name, O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0644);
        if (lock < 0) {
            error_format(error, ERROR_IO, "cannot listen on %s: cannot create %s: %m", path, name);
            return -1;
        }
        struct stat status;
        if (flock(lock, LOCK_EX | LOCK_NB) != 0) {
            error_format(error, ERROR_IO, "cannot listen on %s: another infeedd is already serving there",
                         path);
        } else if (fstat(lock, &status) == 0 && status.st_nlink == 0) {
            close(lock); // a daemon that was leaving removed it meanwhile
            continue;
        } else if (check_vacant(path, error)) {
            return lock;
        } else {
            unlink(name);
        }
        close(lock);
        return -1;
    }
}

void sockets_unlock_path(const char *path, int lock) {
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s.lock", path);
    unlink(name);
    close(lock);
}

bool sockets_grant(const char *path, const char *group, Error *error) {
    const struct group *found = getgrnam(group);
    if (!found)
        return REFUSE(error, "socket_group: there is no group \"%s\"", group);
    char beside[PATH_MAX];
    snprintf(beside, sizeof beside, "%s" SHM_SOCKET_SUFFIX, path);
    for (const char *const *each = (const char *[]){path, beside, NULL}; *each; each++)
        if (chown(*each, -1, found->gr_gid) != 0 || chmod(*each, 0660) != 0)
            return FAIL(error, ERROR_IO, "cannot give %s to the group %s (is the daemon's user in it?): %m",
                        *each, group);
    struct stat status;
    const char *folder = dirname(beside);
    if (stat(folder, &status) == 0 &&
        !(status.st_mode & (status.st_gid == found->gr_gid ? S_IXGRP : S_IXOTH)))
        log_warning("socket_group: the group %s may not enter %s; change that folder's mode", group, folder);
    return true;
}
