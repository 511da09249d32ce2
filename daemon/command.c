#include "daemon/command.h"

#include <stdlib.h>
#include <sys/resource.h>

#include "base/log.h"

Config *command_load(const ConfigSource *source, int *status) {
    // Every worker has a ring and every client two sockets, and nothing here uses select().
    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){descriptors.rlim_max, descriptors.rlim_max});
    ConfigSource first = *source;
    first.configures_process = true;
    Config *config = config_load(&first);
    if (!kernels_select(config->cpu))
        problems_add(&config->problems, (Place){.file = "cpu"}, "this CPU does not have %s",
                     cpu_level_names[config->cpu]);
    for (size_t i = 0; i < config->problems.count; i++)
        fprintf(stderr, "%s\n", config->problems.items[i].text);
    if (config->problems.count == 0)
        return config;
    *status = config->problems.may_pass ? EXIT_FAILURE : EXIT_USAGE;
    config_release(config);
    return NULL;
}

int command_fail(const Error *error) {
    log_error("%s", error->message);
    return error->kind == ERROR_INVALID ? EXIT_USAGE : EXIT_FAILURE;
}

PlanRequest command_request(const Invocation *invocation, const Pipeline *pipeline) {
    static const uint32_t first = 0;
    PlanRequest request = plan_default_request(pipeline);
    request.block_count = max64(invocation->shards, 1);
    request.blocks = &first;
    request.wanted_count = 1;
    return request;
}

Text command_plain(const char *name) {
    Text text;
    text_escape(text.chars, sizeof text.chars, name);
    return text;
}
