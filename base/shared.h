// A reference count, for what several threads keep alive.
#pragma once

#include <stdatomic.h>

typedef struct Shared {
    atomic_int references;
    void (*destroy)(struct Shared *shared); // runs on the thread that lets go last
} Shared;

static inline void shared_retain(Shared *shared) {
    shared->references++;
}

static inline void shared_release(Shared *shared) {
    if (--shared->references == 0)
        shared->destroy(shared);
}
