// Loads the configuration again, off the loop. The new one is built before the old is dropped, so a bad
// file changes nothing, and running streams keep the old one alive.
#pragma once

#include "daemon/service.h"

typedef struct {
    uv_work_t work;
    uv_loop_t *loop;
    Service *service;
    const ConfigSource *source;
    uint64_t startup_hash; // of the settings that only a restart can change
    Config *loaded;
    bool is_running, is_wanted_again;
} Reload;

void reload_start(Reload *reload);
