#include "daemon/supervisor.h"

#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>

#include "base/log.h"
#include "daemon/session.h"

enum { EXTEND_EVERY_SECONDS = 2, PINGS_PER_TIMEOUT = 4 };

static void *extend_timeout(void *untyped) {
    Extension *extension = untyped;
    struct timespec until;
    do {
        sd_notify(false, "STATUS=Indexing the datasets\nEXTEND_TIMEOUT_USEC=30000000");
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec += EXTEND_EVERY_SECONDS;
    } while (sem_timedwait(&extension->done, &until) != 0);
    return NULL;
}

void supervisor_begin_loading(Extension *extension) {
    sem_init(&extension->done, false, 0);
    extension->is_running =
        getenv("NOTIFY_SOCKET") && pthread_create(&extension->thread, NULL, extend_timeout, extension) == 0;
}

void supervisor_end_loading(Extension *extension) {
    sem_post(&extension->done);
    if (extension->is_running)
        pthread_join(extension->thread, NULL);
    sem_destroy(&extension->done);
}

static void ping(uv_timer_t *timer) {
    (void)timer;
    int result = sd_notify(false, "WATCHDOG=1"); // which needs a descriptor
    if (result < 0)
        log_warning("cannot tell systemd's watchdog that the daemon lives: %s", strerror(-result));
}

void supervisor_watch(uv_timer_t *timer) {
    uint64_t timeout_us;
    if (sd_watchdog_enabled(false, &timeout_us) > 0)
        uv_timer_start(timer, ping, 0, timeout_us / 1000 / PINGS_PER_TIMEOUT + 1);
}

void supervisor_ready(void) {
    sd_notify(false, "READY=1");
}

void supervisor_reloading(void) {
    sd_notify(false, "RELOADING=1");
}

void supervisor_stopping(double drain_seconds) {
    sd_notifyf(false, "STOPPING=1\nEXTEND_TIMEOUT_USEC=%.0f", (drain_seconds + 10) * 1e6);
}

void supervisor_describe(Service *service) {
    int streams = 0, starved = 0;
    double rate = 0;
    LIST_EACH (node, &service->sessions) {
        const Session *session = CONTAINER_OF(node, Session, in_sessions);
        Verdict verdict = verdict_of(&session->history, session->shared_memory);
        streams++;
        starved += verdict.bound != BOUND_TRAINER && verdict.bound != BOUND_STARTING;
        rate += verdict.samples_per_second;
    }
    sd_notifyf(false, "STATUS=%s %s at %.0f samples a second, %d of them held back by the input%s",
               service->is_draining ? "Draining" : "Serving", text_count(streams, "stream").chars, rate,
               starved, service->reload_failed ? "; the last reload failed" : "");
}
