// One worker process: starting it, talking to it and ending it. For one thread at a time.
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "base/text.h"

typedef struct {
    _Atomic pid_t pid; // 0 if it is not running
    int socket, lifeline;
    uint8_t *memory; // shared with it; only the pages in use take room
    int64_t memory_size;
} Process;

typedef enum { ANSWERED, DIED, TIMED_OUT, UNWANTED } Answer;

// `folders` go in front of its sys.path, and end with NULL. On failure, errno says why.
bool process_start(Process *process, const char *executable, const char *const *folders, int64_t memory_size);

// Sends a message, and sleeps until the reply comes. `size` is the room for it, and then its length. Gives up
// soon after `is_unwanted`, which may be NULL, has become true.
Answer process_ask(Process *process, Bytes request, void *reply, size_t *size, double timeout,
                   const atomic_bool *is_unwanted);

// Gives back the shared memory that a large sample used.
void process_trim(Process *process, int64_t used);

// Kills it and whatever it started. Returns how it ended, as in "was killed by signal 11".
Text process_stop(Process *process);

// For any thread.
int64_t process_resident_bytes(const Process *process);

// Stops those that are running, all at once.
void process_stop_all(Process *processes, int64_t count);
