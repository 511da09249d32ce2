// What the daemon tells systemd. Without systemd, these do nothing.
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <uv.h>

// Indexing a large dataset can outlast any start-up timeout, so a thread keeps asking for more time.
typedef struct {
    pthread_t thread;
    sem_t done;
    bool is_running;
} Extension;

void systemd_begin_loading(Extension *extension);
void systemd_end_loading(Extension *extension);

// Starts pinging the watchdog from the loop. A trainer that waits is not a hang, so only the loop counts.
void systemd_watch(uv_timer_t *timer);

void systemd_ready(void);
void systemd_reloading(void);
void systemd_stopping(double drain_seconds);

// The line that `systemctl status` shows.
void systemd_status(const char *line);
