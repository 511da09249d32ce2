#include "daemon/reload.h"

#include "base/log.h"
#include "daemon/supervisor.h"

static void load(uv_work_t *work) {
    Reload *reload = CONTAINER_OF(work, Reload, work);
    reload->loaded = config_load(reload->source);
}

static void adopt(Reload *reload, Config *config) {
    const Problems *problems = &config->problems;
    reload->service->reload_failed = problems->count > 0;
    for (size_t i = 0; i < problems->count; i++)
        log_error("%s", problems->items[i].text);
    if (problems->count > 0) {
        log_error("the reload failed, so nothing has changed");
        return;
    }
    log_configure(config->log_level, config->log_format);
    service_configure(reload->service, config);
    if (config_startup_hash(config) != reload->startup_hash)
        log_warning("changes to listen, tls, socket_group, metrics, threads, cpus, numa_nodes, pin_threads, "
                    "memory_limit, cpu and io need a restart");
    log_info("reloaded: new streams get the new configuration");
}

static void finish(uv_work_t *work, int status) {
    (void)status;
    Reload *reload = CONTAINER_OF(work, Reload, work);
    reload->is_running = false;
    if (!reload->service->is_draining) {
        adopt(reload, reload->loaded);
        supervisor_ready(); // also after a failure, or systemd would wait for ever
    }
    config_release(reload->loaded);
    if (reload->is_wanted_again)
        reload_start(reload);
}

void reload_start(Reload *reload) {
    // The file may have changed again since the running load read it.
    reload->is_wanted_again = reload->is_running;
    if (reload->is_running || reload->service->is_draining)
        return;
    reload->is_running = true;
    supervisor_reloading();
    uv_queue_work(reload->loop, &reload->work, load, finish);
}
