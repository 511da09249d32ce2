#include "daemon/service/systemd.h"

#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>

#include "base/log.h"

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

void systemd_begin_loading(Extension *extension) {
    sem_init(&extension->done, false, 0);
    extension->is_running =
        getenv("NOTIFY_SOCKET") && pthread_create(&extension->thread, NULL, extend_timeout, extension) == 0;
}

void systemd_end_loading(Extension *extension) {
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

void systemd_watch(uv_timer_t *timer) {
    uint64_t timeout_us;
    if (sd_watchdog_enabled(false, &timeout_us) > 0)
        uv_timer_start(timer, ping, 0, timeout_us / 1000 / PINGS_PER_TIMEOUT + 1);
}

void systemd_ready(void) {
    sd_notify(false, "READY=1");
}

void systemd_reloading(void) {
    sd_notify(false, "RELOADING=1");
}

void systemd_stopping(double drain_seconds) {
    sd_notifyf(false, "STOPPING=1\nEXTEND_TIMEOUT_USEC=%.0f", (drain_seconds + 10) * 1e6);
}

void systemd_status(const char *line) {
    sd_notifyf(false, "STATUS=%s", line);
}
