#include "base/parallel.h"

#include <pthread.h>

enum { THREADS = 16 };

typedef struct {
    bool (*run)(void *context, size_t number, Error *error);
    void *context;
    Error *error;
    pthread_mutex_t lock;
    size_t count, next, failed;
} Work;

static void *take_turns(void *untyped) {
    Work *work = untyped;
    pthread_mutex_lock(&work->lock);
    while (work->next < work->failed) {
        size_t number = work->next++;
        Error error;
        pthread_mutex_unlock(&work->lock);
        bool ok = work->run(work->context, number, &error);
        pthread_mutex_lock(&work->lock);
        if (!ok && number < work->failed) {
            work->failed = number;
            *work->error = error;
        }
    }
    pthread_mutex_unlock(&work->lock);
    return NULL;
}

bool parallel_each(size_t count, bool (*run)(void *context, size_t number, Error *error), void *context,
                   Error *error) {
    Work work = {run, context, error, PTHREAD_MUTEX_INITIALIZER, count, 0, count};
    pthread_t threads[THREADS - 1];
    size_t started = 0;
    while (started < COUNT_OF(threads) && started + 1 < count &&
           pthread_create(&threads[started], NULL, take_turns, &work) == 0)
        started++;
    take_turns(&work);
    while (started > 0)
        pthread_join(threads[--started], NULL);
    return work.failed == count;
}
