// The daemon's life: start, the loop, and stop.
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "daemon/command.h"
#include "daemon/http.h"
#include "daemon/sockets.h"

static const Method *const methods[] = {&service_read, &service_stream, NULL};
static const int stop_signals[] = {SIGTERM, SIGINT};

typedef struct {
    Service service;
    uv_loop_t loop;
    RpcServer *rpc;
    Http http;
    uv_signal_t signals[COUNT_OF(stop_signals)];
    int *locks; // one for each address that has been claimed
    size_t lock_count;
    bool is_stopping;
} Daemon;

static void close_handles(void *service) {
    Daemon *daemon = CONTAINER_OF(service, Daemon, service);
    http_close(&daemon->http);
    service_close(&daemon->service);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        uv_close((uv_handle_t *)&daemon->signals[i], NULL);
}

static void stop(Daemon *daemon) {
    if (daemon->is_stopping)
        return;
    daemon->is_stopping = true;
    if (daemon->rpc)
        rpc_stop(daemon->rpc, close_handles);
    else
        close_handles(&daemon->service);
}

static void on_stop_signal(uv_signal_t *handle, int number) {
    log_info("stopping on %s", number == SIGINT ? "SIGINT" : "SIGTERM");
    stop(handle->loop->data);
}

static bool listen_on(Daemon *daemon, const Address *address, Error *error) {
    int lock = address->path ? sockets_lock_path(address->path, error) : -1;
    if (address->path && lock < 0)
        return false;
    daemon->locks[daemon->lock_count++] = lock;
    return (!address->path || handoff_listen_beside(&daemon->service.handoff, address->path, error)) &&
           rpc_listen(daemon->rpc, address, error);
}

static bool start(Daemon *daemon, Config *config, Pool *pool, Error *error) {
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        uv_signal_init(&daemon->loop, &daemon->signals[i]);
        uv_signal_start(&daemon->signals[i], on_stop_signal, stop_signals[i]);
    }
    if (!service_init(&daemon->service, &daemon->loop, config, pool, error))
        return false;
    daemon->rpc = rpc_create(&daemon->loop, methods, &daemon->service, error);
    if (!daemon->rpc)
        return false;
    Text addresses = {0};
    for (size_t i = 0; i < config->address_count; i++) {
        if (!listen_on(daemon, &config->addresses[i], error))
            return false;
        text_list(&addresses, config->addresses[i].text);
    }
    if (config->metrics_address.text &&
        !http_start(&daemon->http, &daemon->loop, &config->metrics_address, &daemon->service, error))
        return false;
    rpc_start(daemon->rpc);
    for (const Pipeline *pipeline = config->pipelines; pipeline < config->pipelines + config->pipeline_count;
         pipeline++)
        log_info("pipeline %s: %" PRIu64 " samples", pipeline->name, pipeline->dataset->sample_count);
    log_info("ready on %s, with %" PRId64 " threads, %s kernels, %s reads and %s of memory", addresses.chars,
             config->threads, cpu_level_names[kernels_level()], io_method_names[pool_options(pool)->io],
             text_size(config->memory_limit).chars);
    return true;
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

static int run(Config *config, Pool *pool) {
    Daemon daemon = {.locks = arena_alloc(&config->arena, config->address_count, sizeof(int))};
    Error error;
    int status = EXIT_SUCCESS;
    if (uv_loop_init(&daemon.loop) != 0)
        return command_fail(&(Error){ERROR_IO, "cannot create the event loop"});
    daemon.loop.data = &daemon;
    if (!start(&daemon, config, pool, &error)) {
        status = command_fail(&error);
        stop(&daemon);
    }
    uv_run(&daemon.loop, UV_RUN_DEFAULT);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        signal(stop_signals[i], SIG_IGN); // closing the handles made them fatal again
    if (daemon.rpc)
        rpc_destroy(daemon.rpc);
    uv_loop_close(&daemon.loop);
    for (size_t i = 0; i < daemon.lock_count; i++)
        if (config->addresses[i].path)
            sockets_unlock_path(config->addresses[i].path, daemon.locks[i]);
    return status;
}

int command_serve(const Invocation *invocation) {
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        signal(stop_signals[i], leave_at_once);
    pthread_t watcher;
    if (invocation->exit_with_stdin && pthread_create(&watcher, NULL, stop_when_stdin_closes, NULL) == 0)
        pthread_detach(watcher);
    Config *config = command_load(&invocation->source);
    if (!config)
        return EXIT_USAGE;
    Error error;
    PoolOptions options = config_pool_options(config);
    Pool *pool = pool_create(&options, &error);
    int status = pool ? run(config, pool) : command_fail(&error);
    pool_destroy(pool);
    config_release(config);
    return status;
}
