// One thread's reads: through its own io_uring, or else through pread. Remote files come through their
// Remote.
#pragma once

#include <liburing.h>
#include <pthread.h>

#include "base/list.h"
#include "infeed/store/files.h"

typedef enum { IO_AUTO, IO_URING, IO_PREAD } IoMethod;

extern const char *const io_method_names[];

typedef struct {
    bool has_ring;
    struct io_uring ring;
    List remote; // its pending reads of remote files

    // The reader's thread holds this except during a call that may block, so another thread that gets it can
    // see what that one waits for. The owner initializes it.
    pthread_mutex_t lock;
    uint64_t call_count;
    const Read *calling; // NULL if the call is for no single read
} Reader;

// Sandboxes refuse io_uring in several ways, so this tries a real read.
bool reader_probe_uring(Error *error);

// On the thread that will read. Uses pread if the ring cannot be had. `depth` is the most reads that will be
// pending.
void reader_init(Reader *reader, IoMethod method, unsigned depth);

// No read may be pending.
void reader_destroy(Reader *reader);

// The read and its buffer must stay until it is no longer pending. `reader` may be NULL, to block.
void reader_start(Reader *reader, Read *read, bool keep_open);

// `files_stat_if_there` for the file of a read that has not started, so that a hang is noticed like a read's.
bool reader_stat(Read *read, Error *error);

// Submits what was started and finishes what is done. Waits up to `timeout_ns` for the first.
void reader_poll(Reader *reader, int64_t timeout_ns);

// Fails the read at once if it waits for a remote file. Those from a disk end by themselves.
void reader_abandon(Read *read);
