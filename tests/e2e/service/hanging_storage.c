// Preloaded into the daemon. While the file $HANG_SWITCH exists, the call named by $HANG_CALL does not return
// for files in a folder named "hanging".
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void hang(const char *call, const char *path) {
    const char *wanted = getenv("HANG_CALL"), *flag = getenv("HANG_SWITCH");
    while (wanted && flag && strcmp(call, wanted) == 0 && strstr(path, "/hanging/") &&
           access(flag, F_OK) == 0)
        usleep(20000);
}

int open(const char *file, int oflag, ...) {
    va_list rest;
    va_start(rest, oflag);
    int mode = va_arg(rest, int);
    va_end(rest);
    hang("open", file);
    const char *fifo = getenv("HANG_FIFO");
    if (strstr(file, "/hanging/") && fifo && access(fifo, F_OK) == 0)
        return (int)syscall(SYS_openat, AT_FDCWD, fifo, O_RDWR); // io_uring waits on it for ever
    return (int)syscall(SYS_openat, AT_FDCWD, file, oflag, mode);
}

ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset) {
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) > 0)
        hang("pread", path);
    return syscall(SYS_pread64, fd, buf, nbytes, offset);
}
