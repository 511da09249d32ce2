// Linked into `infeedd-faulty` with --wrap, which reaches the project's own calls and not the libraries'.
// The test steers it through a file that both map.
#include <errno.h>
#include <fcntl.h>
#include <liburing.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/common.h"

typedef enum { NO_MEMORY = 1, READ_FAILS, READ_ENDS, READ_IS_SHORT, READ_IS_INTERRUPTED, READ_HANGS } Fault;

// The calls that can have this fault are counted, and those from `first` to `end` have it.
static struct { _Atomic int64_t fault, first, end, count; } * plan;

#define WRAP(type, name, ...)        \
    type __real_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__)

static bool strikes(Fault fault, int cause) {
    if (!plan || plan->fault != fault)
        return false;
    int64_t number = plan->count++;
    bool is_due = number >= plan->first && number < plan->end;
    if (is_due)
        errno = cause;
    return is_due;
}

WRAP(void *, malloc, size_t size) {
    return strikes(NO_MEMORY, ENOMEM) ? NULL : __real_malloc(size);
}

WRAP(void *, calloc, size_t count, size_t size) {
    return strikes(NO_MEMORY, ENOMEM) ? NULL : __real_calloc(count, size);
}

WRAP(void *, realloc, void *memory, size_t size) {
    return strikes(NO_MEMORY, ENOMEM) ? NULL : __real_realloc(memory, size);
}

WRAP(void *, aligned_alloc, size_t alignment, size_t size) {
    return strikes(NO_MEMORY, ENOMEM) ? NULL : __real_aligned_alloc(alignment, size);
}

WRAP(int, vasprintf, char **text, const char *format, va_list arguments) {
    return strikes(NO_MEMORY, ENOMEM) ? -1 : __real_vasprintf(text, format, arguments);
}

WRAP(FILE *, open_memstream, char **buffer, size_t *size) {
    return strikes(NO_MEMORY, ENOMEM) ? NULL : __real_open_memstream(buffer, size);
}

WRAP(int, memfd_create, const char *name, unsigned flags) {
    return strikes(NO_MEMORY, ENOMEM) ? -1 : __real_memfd_create(name, flags);
}

WRAP(void *, mmap, void *address, size_t size, int access, int flags, int descriptor, off_t offset) {
    return strikes(NO_MEMORY, ENOMEM) ? MAP_FAILED
                                      : __real_mmap(address, size, access, flags, descriptor, offset);
}

WRAP(int, open, const char *path, int flags, mode_t mode) {
    return flags == (O_RDONLY | O_CLOEXEC) && strikes(READ_FAILS, EIO) ? -1 : __real_open(path, flags, mode);
}

WRAP(ssize_t, pread, int descriptor, void *out, size_t size, off_t offset) {
    if (strikes(READ_HANGS, 0))
        while (plan->fault == READ_HANGS)
            usleep(1000);
    if (strikes(READ_FAILS, EIO) || strikes(READ_IS_INTERRUPTED, EINTR))
        return -1;
    if (strikes(READ_ENDS, 0))
        return 0;
    return __real_pread(descriptor, out, strikes(READ_IS_SHORT, 0) ? (size + 1) / 2 : size, offset);
}

WRAP(int, io_uring_submit, struct io_uring *ring) {
    for (unsigned place = ring->sq.sqe_head; place != ring->sq.sqe_tail; place++) {
        struct io_uring_sqe *read = &ring->sq.sqes[place & *ring->sq.kring_mask];
        if (strikes(READ_FAILS, 0))
            read->fd = -1;
        if (strikes(READ_ENDS, 0))
            read->len = 0;
        if (strikes(READ_IS_SHORT, 0))
            read->len = (read->len + 1) / 2;
        if (strikes(READ_IS_INTERRUPTED, 0))
            return -EINTR;
    }
    return __real_io_uring_submit(ring);
}

__attribute__((constructor)) static void map_plan(void) {
    const char *path = getenv("INFEEDD_FAULT_PLAN");
    int descriptor = path ? open(path, O_RDWR | O_CLOEXEC, 0) : -1;
    if (descriptor < 0)
        return;
    plan = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    close(descriptor);
}
