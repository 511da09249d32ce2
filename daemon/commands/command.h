// The subcommands, and what they share.
#pragma once

#include "config/config.h"
#include "infeed/pipeline/row.h"

enum { EXIT_USAGE = 2 };

// A flag for which 0 is a value like any other.
typedef struct {
    uint64_t value;
    bool is_given;
} OptionalNumber;

typedef struct {
    OptionalNumber id, epoch, repeat, step, row, seed, batch_size, epochs;
} ExplainFlags;

typedef struct {
    Arena arena;
    ConfigSource source;
    const char *operand, *address, *output;
    bool json, yaml, watch, exit_with_stdin, reads_data;
    double seconds;
    int64_t shards;
    int progress;
    ExplainFlags explain;
} Invocation;

// Each returns the exit status.
int command_serve(const Invocation *invocation);
int command_check(const Invocation *invocation);
int command_bench(const Invocation *invocation);
int command_preview(const Invocation *invocation);
int command_explain(const Invocation *invocation);
int command_inspect(const Invocation *invocation);
int command_status(const Invocation *invocation);

// Loads the configuration and selects the kernels. If there are problems, prints them, sets the exit status
// and returns NULL.
Config *command_load(const ConfigSource *source, int *status);

// Logs the error and returns the exit status for it.
int command_fail(const Error *error);

// The first of the invocation's shards.
PlanRequest command_request(const Invocation *invocation, const Pipeline *pipeline);

typedef struct {
    bool is_known;
    int64_t number;
    const char *name; // NULL if the source has none for it
} SampleClass;

// The field of one integer that is named `label` or reads that feature, or else the only one. May be NULL.
const Field *command_class_field(const Fields *fields);

// Of an evaluated row whose record is still there.
SampleClass command_sample_class(const Row *row);

// A name from the user's files, safe to print on a terminal.
Text command_plain(const char *name);

// The first few, as `command_plain` gives them.
Text command_list_classes(Paths classes);
