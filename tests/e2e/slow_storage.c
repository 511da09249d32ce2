// Preloaded into the daemon to make every pread wait, as a network disk would.
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset) {
    usleep(10000);
    return syscall(SYS_pread64, fd, buf, nbytes, offset);
}
