// A reference count, for what several threads keep alive.
#pragma once

#include <stdatomic.h>

typedef struct RefCount {
    atomic_int references;
    void (*destroy)(struct RefCount *refcount); // runs on the thread that lets go last
} RefCount;

static inline void refcount_retain(RefCount *refcount) {
    refcount->references++;
}

static inline void refcount_release(RefCount *refcount) {
    if (--refcount->references == 0)
        refcount->destroy(refcount);
}
