// Loads the configuration again, off the loop. The new one is built before the old is dropped, so a bad
// file changes nothing, and running streams keep the old one alive.
#pragma once

#include "daemon/service/service.h"

typedef struct Reload {
    uv_work_t work;
    uv_loop_t *loop;
    ServiceState *service;
    const ConfigSource *source;
    uint64_t startup_hash; // of the settings that only a restart can change
    void (*on_new_tls)(struct Reload *reload);
    Config *loaded;
    int64_t retry_pause_seconds, seconds_paused;
    bool is_running, is_wanted_again;
} Reload;

void reload_start(Reload *reload);

// Once a second. Tries the pipelines that wait for their data, when that is due.
void reload_tick(Reload *reload);
