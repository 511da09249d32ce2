#include "daemon/service/reload.h"

#include <string.h>

#include "base/log.h"
#include "daemon/service/systemd.h"

enum { MAX_RETRY_PAUSE_SECONDS = 30 };

static void load(uv_work_t *work) {
    Reload *reload = CONTAINER_OF(work, Reload, work);
    reload->loaded = config_load(reload->source);
}

static void log_waiting(const WaitingPipeline *waiting) {
    log_warning("pipeline %s is waiting for its data: %s", waiting->name, waiting->reason.message);
}

// What a start puts up with must still not take the place of something that works.
static void refuse_losses(const Config *old, Config *config) {
    Error ignored;
    for (size_t i = 0; i < config->waiting_count; i++)
        if (config_find(old, config->waiting[i].name, &ignored))
            problems_add(&config->problems, config->waiting[i].given->key->place,
                         "pipeline %s is serving, and would lose its data: %s", config->waiting[i].name,
                         config->waiting[i].reason.message);
    if (config->tls.date_problem && tls_hash(&config->tls) != tls_hash(&old->tls))
        problems_add(&config->problems, config->tls_given->place, "%s", config->tls.date_problem);
}

static void adopt(Reload *reload, Config *config) {
    const Problems *problems = &config->problems;
    refuse_losses(reload->service->config, config);
    reload->service->reload_failed = problems->count > 0;
    for (size_t i = 0; i < problems->count; i++)
        log_error("%s", problems->items[i].text);
    if (problems->count > 0) {
        log_error("the reload failed, so nothing has changed");
        return;
    }
    log_configure(config->log_level, config->log_format);
    bool has_new_tls = tls_hash(&config->tls) != tls_hash(&reload->service->config->tls);
    service_configure(reload->service, config);
    if (has_new_tls)
        reload->on_new_tls(reload);
    for (size_t i = 0; i < config->waiting_count; i++)
        log_waiting(&config->waiting[i]);
    reload->retry_pause_seconds = 0;
    if (config_startup_hash(config) != reload->startup_hash)
        log_warning("changes to listen, socket_group, metrics, threads, cpus, numa_nodes, pin_threads, "
                    "memory_limit, cpu and io need a restart, as does adding or removing tls or client_ca");
    log_info("reloaded: new streams get the new configuration");
}

static void finish(uv_work_t *work, int status) {
    (void)status;
    Reload *reload = CONTAINER_OF(work, Reload, work);
    reload->is_running = false;
    if (!reload->service->is_draining) {
        adopt(reload, reload->loaded);
        systemd_ready(); // also after a failure, or systemd would wait for ever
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
    systemd_reloading();
    uv_queue_work(reload->loop, &reload->work, load, finish);
}

static void retry(uv_work_t *work) {
    Reload *reload = CONTAINER_OF(work, Reload, work);
    reload->loaded = config_retry(reload->loaded);
}

static void finish_retry(uv_work_t *work, int status) {
    (void)status;
    Reload *reload = CONTAINER_OF(work, Reload, work);
    Config *config = reload->loaded, *earlier = config->earlier;
    reload->is_running = false;
    for (size_t i = 0; i < earlier->waiting_count; i++) {
        WaitingPipeline *was = &earlier->waiting[i];
        const WaitingPipeline *is = config_find_waiting(config, was->name);
        if (!is) {
            log_info("pipeline %s has its data now, and is serving", was->name);
        } else if (strcmp(is->reason.message, was->reason.message) != 0) {
            was->reason = is->reason;
            log_waiting(is);
        }
    }
    // Each keeps the one before it alive, so one that brings nothing is dropped.
    if (config->waiting_count < earlier->waiting_count && !reload->service->is_draining)
        service_configure(reload->service, config);
    config_release(config);
    config_release(earlier);
    if (reload->is_wanted_again)
        reload_start(reload);
}

void reload_tick(Reload *reload) {
    Config *config = reload->service->config;
    if (reload->is_running || reload->service->is_draining || config->waiting_count == 0 ||
        ++reload->seconds_paused < reload->retry_pause_seconds)
        return;
    reload->seconds_paused = 0;
    reload->retry_pause_seconds = min64(reload->retry_pause_seconds + 1, MAX_RETRY_PAUSE_SECONDS);
    reload->is_running = true;
    reload->loaded = config;
    refcount_retain(&config->refcount);
    uv_queue_work(reload->loop, &reload->work, retry, finish_retry);
}
