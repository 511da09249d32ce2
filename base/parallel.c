#include "base/parallel.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/log.h"

enum { THREADS = 16, PROGRESS_SECONDS = 2 };

typedef struct {
    bool (*run)(void *context, size_t number, Error *error);
    void *context;
    const char *doing;
    Error *error;
    pthread_mutex_t lock;
    size_t count, next, failed;
    int64_t reported_ns;
} Work;

static void *take_turns(void *untyped) {
    Work *work = untyped;
    pthread_mutex_lock(&work->lock);
    while (work->next < work->failed) {
        size_t number = work->next++;
        if (clock_now() - work->reported_ns > PROGRESS_SECONDS * NS_PER_SECOND) {
            work->reported_ns = clock_now();
            log_info("%s %zu of %zu", work->doing, number + 1, work->count);
        }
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
                   const char *doing, Error *error) {
    Work work = {run, context, doing, error, PTHREAD_MUTEX_INITIALIZER, count, 0, count, clock_now()};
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
