// The daemon's life: start, the loop, reloads and stop.
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "daemon/commands/command.h"
#include "daemon/monitor/http.h"
#include "daemon/monitor/report.h"
#include "daemon/rpc/accept.h"
#include "daemon/rpc/reflection.h"
#include "daemon/rpc/sockets.h"
#include "daemon/service/health.h"
#include "daemon/service/reload.h"
#include "daemon/service/session.h"
#include "daemon/service/systemd.h"

static const Method *const methods[] = {&session_read, &session_stream, &report_status,      &health_check,
                                        &health_watch, &reflection_v1,  &reflection_v1alpha, NULL};
static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP};

// These last until the exit, since closing a signal's handle makes the signal fatal again.
static uv_loop_t loop;
static uv_signal_t signals[COUNT_OF(handled_signals)];
static volatile sig_atomic_t had_early_sighup;

enum { TICK_MS = 1000 };
enum { TICK, WATCHDOG, DRAIN_DEADLINE, HTTP_RESTART, TIMER_COUNT };

typedef struct {
    const char *path;
    int descriptor;
} Lock;

typedef struct {
    ServiceState service;
    RpcServer *rpc;
    Http http;
    Reload reload;
    uv_timer_t timers[TIMER_COUNT];
    Arena arena;
    Lock *locks;
    size_t lock_count;
    Address https_address;       // has no text unless the metrics use TLS
    bool has_tls, has_client_ca; // as at the start
    bool is_stopping;
} Daemon;

static void close_handles(void *service) {
    Daemon *daemon = CONTAINER_OF(service, Daemon, service);
    http_close(&daemon->http);
    service_close(&daemon->service);
    for (int i = 0; i < TIMER_COUNT; i++)
        uv_close((uv_handle_t *)&daemon->timers[i], NULL);
    if (daemon->reload.is_running) // it may be indexing for minutes more
        uv_stop(&loop);
}

static void stop(void *service) {
    Daemon *daemon = CONTAINER_OF(service, Daemon, service);
    if (daemon->is_stopping)
        return;
    daemon->is_stopping = true;
    if (daemon->rpc)
        rpc_stop(daemon->rpc, close_handles);
    else
        close_handles(service);
}

static void on_drain_deadline(uv_timer_t *timer) {
    stop(&((Daemon *)timer->loop->data)->service);
}

static void on_signal(uv_signal_t *handle, int number) {
    Daemon *daemon = handle->loop->data;
    if (daemon->is_stopping)
        return;
    if (number == SIGHUP) {
        reload_start(&daemon->reload);
    } else if (daemon->service.is_draining) {
        stop(&daemon->service);
    } else {
        double seconds = daemon->service.config->drain_timeout;
        log_info("stopping on %s, within %g seconds", number == SIGINT ? "SIGINT" : "SIGTERM", seconds);
        systemd_stopping(seconds);
        uv_timer_start(&daemon->timers[DRAIN_DEADLINE], on_drain_deadline, (uint64_t)(seconds * 1000), 0);
        service_drain(&daemon->service, stop);
    }
}

static void on_tick(uv_timer_t *timer) {
    Daemon *daemon = timer->loop->data;
    service_take_snapshots(&daemon->service);
    systemd_status(report_summary(&daemon->service).chars);
    rpc_expire_silent_calls(daemon->rpc);
    http_tick(&daemon->http);
    log_report_dropped();
    if (!daemon->is_stopping)
        reload_tick(&daemon->reload);
}

static void restart_http(uv_timer_t *timer) {
    Daemon *daemon = timer->loop->data;
    const Tls *tls = &daemon->service.config->tls;
    Error error;
    if (!tls->key || http_start(&daemon->http, &loop, &daemon->https_address, tls, &daemon->service, &error))
        uv_timer_stop(timer);
    else
        log_error("%s; trying again", error.message);
}

static void renew_tls(Reload *reload) {
    Daemon *daemon = CONTAINER_OF(reload, Daemon, reload);
    const Tls *tls = &daemon->service.config->tls;
    if (!daemon->has_tls || !tls->key || daemon->has_client_ca != (tls->client_ca != NULL))
        return;
    rpc_renew_tls(daemon->rpc, tls);
    if (daemon->https_address.text) { // that server takes a certificate only as it starts
        http_close(&daemon->http);
        // The loop must first finish closing its handles.
        uv_timer_start(&daemon->timers[HTTP_RESTART], restart_http, 1, TICK_MS);
    }
    log_info("new connections get the new TLS certificates");
}

static bool lock_path(Daemon *daemon, const char *path, Error *error) {
    int lock = sockets_lock_path(path, daemon->service.config->socket_group != NULL, error);
    if (lock >= 0)
        *ARENA_PUSH(&daemon->arena, daemon->locks, daemon->lock_count) =
            (Lock){arena_strdup(&daemon->arena, path), lock};
    return lock >= 0;
}

static bool listen_on(Daemon *daemon, const Config *config, const Address *address, Error *error) {
    if (!address->path)
        return rpc_listen(daemon->rpc, address, config->tls.key ? &config->tls : NULL, error);
    return shm_socket_listen_beside(&daemon->service.shm_socket, address->path, error) &&
           rpc_listen(daemon->rpc, address, NULL, error) &&
           (!config->socket_group || sockets_grant(address->path, config->socket_group, error));
}

// The locks come first, so that a second daemon is told just that. The sockets come last, so that all is
// up once one accepts.
static bool claim_addresses(Daemon *daemon, const Config *config, Error *error) {
    const Address *metrics = &config->metrics_address, *end = config->addresses + config->address_count;
    for (const Address *address = config->addresses; address < end; address++)
        if (address->path && !lock_path(daemon, address->path, error))
            return false;
    const Tls *tls = metrics->text && config->tls.key && !address_is_local(metrics) ? &config->tls : NULL;
    daemon->has_tls = config->tls.key != NULL;
    daemon->has_client_ca = config->tls.client_ca != NULL;
    if (tls)
        daemon->https_address = (Address){.text = arena_strdup(&daemon->arena, metrics->text),
                                          .host = arena_strdup(&daemon->arena, metrics->host),
                                          .port = metrics->port};
    if (config->tls.date_problem) // the Unix sockets work all the same
        log_error("%s", config->tls.date_problem);
    if (metrics->text && !http_start(&daemon->http, &loop, metrics, tls, &daemon->service, error))
        return false;
    for (const Address *address = config->addresses; address < end; address++)
        if (!listen_on(daemon, config, address, error))
            return false;
    return true;
}

static bool start(Daemon *daemon, Config *config, Pool *pool, Error *error) {
    for (size_t i = 0; i < COUNT_OF(handled_signals); i++) {
        uv_signal_init(&loop, &signals[i]);
        uv_signal_start(&signals[i], on_signal, handled_signals[i]);
        uv_unref((uv_handle_t *)&signals[i]);
    }
    for (int i = 0; i < TIMER_COUNT; i++)
        uv_timer_init(&loop, &daemon->timers[i]);
    if (!service_init(&daemon->service, &loop, config, pool, error))
        return false;
    daemon->rpc = rpc_create(&loop, methods, &daemon->service, error);
    if (!daemon->rpc || !claim_addresses(daemon, config, error))
        return false;
    Text addresses = {0};
    for (size_t i = 0; i < config->address_count; i++)
        text_list(&addresses, config->addresses[i].text);
    rpc_start(daemon->rpc);
    for (const Pipeline *pipeline = config->pipelines; pipeline < config->pipelines + config->pipeline_count;
         pipeline++)
        log_info("pipeline %s: %s", pipeline->name,
                 text_count(pipeline->source->sample_count, "sample").chars);
    log_info("ready on %s, with %s, %s kernels, %s reads and %s of memory", addresses.chars,
             text_count(config->threads, "thread").chars, cpu_level_names[kernels_level()],
             io_method_names[pool_options(pool)->io], text_size(config->memory_limit).chars);
    uv_timer_start(&daemon->timers[TICK], on_tick, TICK_MS, TICK_MS);
    systemd_watch(&daemon->timers[WATCHDOG]);
    systemd_status(report_summary(&daemon->service).chars);
    systemd_ready();
    if (had_early_sighup) // the file may have changed since it was read
        reload_start(&daemon->reload);
    return true;
}

// Takes the configuration.
static int run(const ConfigSource *source, Config *config, Pool *pool) {
    Daemon daemon = {.reload = {.loop = &loop,
                                .service = &daemon.service,
                                .source = source,
                                .on_new_tls = renew_tls,
                                .startup_hash = config_startup_hash(config)}};
    Error error;
    int status = EXIT_SUCCESS;
    if (uv_loop_init(&loop) != 0)
        exit(command_fail(&(Error){ERROR_IO, "cannot create the event loop"}));
    loop.data = &daemon;
    if (!start(&daemon, config, pool, &error)) {
        status = command_fail(&error);
        stop(&daemon.service);
    }
    config_release(config);
    uv_run(&loop, UV_RUN_DEFAULT);
    for (size_t i = 0; i < COUNT_OF(handled_signals); i++)
        signal(handled_signals[i], SIG_IGN); // libuv takes its handler's pipe apart at the exit
    if (daemon.rpc)
        rpc_destroy(daemon.rpc);
    for (size_t i = 0; i < daemon.lock_count; i++)
        sockets_unlock_path(daemon.locks[i].path, daemon.locks[i].descriptor);
    if (daemon.reload.is_running)
        _exit(status);
    arena_destroy(&daemon.arena);
    return status;
}

// A thread rather than the loop, so that it also ends a daemon that is still indexing.
static void *stop_when_stdin_closes(void *unused) {
    for (char byte; read(STDIN_FILENO, &byte, 1) > 0;)
        continue;
    kill(getpid(), SIGTERM);
    return unused;
}

// Until the loop handles the signals, nothing needs tidying.
static void leave_at_once(int number) {
    (void)number;
    _exit(EXIT_SUCCESS);
}

static void remember_sighup(int number) {
    (void)number;
    had_early_sighup = true;
}

static void prepare_process(const Invocation *invocation) {
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    accept_prepare();
    for (size_t i = 0; i < COUNT_OF(handled_signals); i++)
        signal(handled_signals[i], handled_signals[i] == SIGHUP ? remember_sighup : leave_at_once);
    pthread_t watcher;
    if (invocation->exit_with_stdin && pthread_create(&watcher, NULL, stop_when_stdin_closes, NULL) == 0)
        pthread_detach(watcher);
}

int command_serve(const Invocation *invocation) {
    prepare_process(invocation);
    Extension extension;
    systemd_begin_loading(&extension);
    int refusal;
    Config *config = command_load(&invocation->source, &refusal);
    systemd_end_loading(&extension);
    if (!config)
        return refusal;
    log_start_writer();
    Error error;
    PoolOptions options = config_pool_options(config);
    Pool *pool = pool_create(&options, &error);
    if (!pool) {
        config_release(config);
        return command_fail(&error);
    }
    int status = run(&invocation->source, config, pool);
    pool_destroy(pool);
    return status;
}
