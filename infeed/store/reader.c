#include "infeed/store/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "infeed/store/listing.h"

enum { BLOCKED_POLL_US = 500 };

const char *const io_method_names[] = {[IO_AUTO] = "auto", [IO_URING] = "uring", [IO_PREAD] = "pread", NULL};

// Also for the thread's blocking reads, which name no reader.
static _Thread_local Reader *own_reader;

static void begin_call(const Read *read) {
    if (!own_reader)
        return;
    own_reader->call_count++;
    own_reader->calling = read;
    pthread_mutex_unlock(&own_reader->lock);
}

static void end_call(void) {
    if (own_reader)
        pthread_mutex_lock(&own_reader->lock);
}

bool reader_probe_uring(Error *error) {
    struct io_uring ring;
    int result = io_uring_queue_init(1, &ring, 0);
    if (result == 0) {
        static char byte; // outlives a read that a broken ring never finishes
        struct io_uring_cqe *completion;
        int descriptor = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
        io_uring_prep_read(io_uring_get_sqe(&ring), descriptor, &byte, 1, 0);
        result = io_uring_submit(&ring);
        if (result >= 0)
            result = io_uring_wait_cqe(&ring, &completion);
        if (result == 0)
            result = completion->res;
        io_uring_queue_exit(&ring);
        close(descriptor);
    }
    errno = result < 0 ? -result : EIO;
    return result == 1 || FAIL(error, ERROR_IO, "io_uring does not work here: %m");
}

void reader_init(Reader *reader, IoMethod method, unsigned depth) {
    pthread_mutex_lock(&reader->lock);
    own_reader = reader;
    list_init(&reader->remote);
    // Older kernels take one more entry for a wait's timeout.
    int result = method == IO_URING ? io_uring_queue_init(depth + 1, &reader->ring, 0) : 0;
    reader->has_ring = method == IO_URING && result == 0;
    if (result < 0)
        log_warning(
            "a worker has no io_uring, and reads with pread: %s; before Linux 5.12, raise `ulimit -l`",
            strerror(-result));
}

void reader_destroy(Reader *reader) {
    if (reader->has_ring)
        io_uring_queue_exit(&reader->ring);
    reader->has_ring = false;
    own_reader = NULL;
    pthread_mutex_unlock(&reader->lock);
}

static void release(Read *read, bool ok) {
    if (ok)
        file_check_unchanged(read->file, read->descriptor, read->error);
    file_release(read->file, read->descriptor);
}

static void finish(Read *read, bool ok) {
    begin_call(read);
    release(read, ok);
    end_call();
    read->is_pending = false;
}

static void queue_rest(Reader *reader, Read *read) {
    struct io_uring_sqe *entry = io_uring_get_sqe(&reader->ring);
    assert(entry);
    io_uring_prep_read(entry, read->descriptor, read->buffer + read->done,
                       min64(read->size - read->done, GIB), read->offset + read->done);
    io_uring_sqe_set_data(entry, read);
}

static bool advance_remote(Read *read) {
    return read->file->object->remote->advance(read);
}

static void start_remote(Reader *reader, Read *read) {
    bool has_ended;
    begin_call(read);
    while (!(has_ended = advance_remote(read)) && !reader)
        usleep(BLOCKED_POLL_US);
    end_call();
    read->is_pending = !has_ended;
    if (read->is_pending)
        list_append(&reader->remote, &read->in_remote);
}

static void end_remote(Read *read) {
    list_remove(&read->in_remote);
    read->is_pending = false;
}

void reader_abandon(Read *read) {
    if (!read->is_pending || !read->file->object)
        return;
    read->file->object->remote->abandon(read);
    error_format(read->error, ERROR_IO, "the read was abandoned");
    end_remote(read);
}

void reader_start(Reader *reader, Read *read, bool keep_open) {
    read->done = 0;
    if (read->file->object) {
        start_remote(reader, read);
        return;
    }
    bool uses_ring = reader && reader->has_ring && read->size > 0;
    begin_call(read);
    read->descriptor = file_acquire(read->file, keep_open, read->error);
    if (read->descriptor >= 0 && !uses_ring)
        release(read,
                file_read(read->file, read->descriptor, read->offset, read->size, read->buffer, read->error));
    end_call();
    read->is_pending = read->descriptor >= 0 && uses_ring;
    if (read->is_pending)
        queue_rest(reader, read);
}

bool reader_stat(Read *read, Error *error) {
    DataFile file = *read->file;
    begin_call(read);
    bool ok = files_stat_if_there(&file, &(uint64_t){0}, error);
    end_call();
    *read->file = file;
    return ok;
}

void reader_poll(Reader *reader, int64_t timeout_ns) {
    LIST_EACH (node, &reader->remote) {
        Read *read = CONTAINER_OF(node, Read, in_remote);
        begin_call(read);
        bool has_ended = advance_remote(read);
        end_call();
        if (has_ended) {
            end_remote(read);
            timeout_ns = 0;
        }
    }
    if (!reader->has_ring) {
        if (timeout_ns > 0) {
            begin_call(NULL);
            nanosleep(&(struct timespec){.tv_nsec = timeout_ns}, NULL);
            end_call();
        }
        return;
    }
    struct io_uring_cqe *completion;
    begin_call(NULL);
    // Entries that the kernel had no room for stay queued, and the next poll submits them.
    io_uring_submit(&reader->ring);
    if (timeout_ns > 0)
        io_uring_wait_cqe_timeout(&reader->ring, &completion,
                                  &(struct __kernel_timespec){.tv_nsec = timeout_ns});
    end_call();
    while (io_uring_peek_cqe(&reader->ring, &completion) == 0) {
        Read *read = io_uring_cqe_get_data(completion);
        int result = completion->res;
        io_uring_cqe_seen(&reader->ring, completion);
        read->done += max64(result, 0);
        if (read->done == read->size)
            finish(read, true);
        else if (result > 0 || result == -EINTR || result == -EAGAIN)
            queue_rest(reader, read);
        else
            finish(read, file_fail_read(read->file, result, read->error));
    }
}
