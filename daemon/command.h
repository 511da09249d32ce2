// The subcommands, and what they share.
#pragma once

#include "config/config.h"

enum { EXIT_USAGE = 2 };

typedef struct {
    Arena arena;
    ConfigSource source;
    const char *operand, *address, *output;
    bool json, yaml, watch, exit_with_stdin, reads_data;
    double seconds;
    int64_t shards;
} Invocation;

// Each returns the exit status.
int command_serve(const Invocation *invocation);
int command_check(const Invocation *invocation);
int command_bench(const Invocation *invocation);
int command_preview(const Invocation *invocation);
int command_inspect(const Invocation *invocation);
int command_status(const Invocation *invocation);

// Loads the configuration and selects the kernels. If there are problems, prints them, sets the exit status
// and returns NULL.
Config *command_load(const ConfigSource *source, int *status);

// Logs the error and returns the exit status for it.
int command_fail(const Error *error);

// The first of the invocation's shards.
PlanRequest command_request(const Invocation *invocation, const Pipeline *pipeline);

// A name from the user's files, safe to print on a terminal.
Text command_plain(const char *name);
