// The command line: subcommands, flags and help.
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/progress.h"
#include "daemon/commands/command.h"
#include "daemon/commands/help.h"

// Which commands take a flag.
enum {
    SERVE = 1,
    CHECK = 2,
    BENCH = 4,
    STATUS = 8,
    INSPECT = 16,
    PREVIEW = 32,
    EXPLAIN = 64,
    CONFIGURED = SERVE | CHECK | BENCH | PREVIEW | EXPLAIN
};

typedef struct {
    const char *name;
    int bit;
    int (*run)(const Invocation *invocation);
    const char *operand; // in brackets if it may be left out
    const char *help;
} Command;

static const Command commands[] = {
    {.name = "serve",
     .bit = SERVE,
     .run = command_serve,
     .help = "Serves the pipelines until SIGTERM or SIGINT. SIGHUP reloads the file."},
    {.name = "check",
     .bit = CHECK,
     .run = command_check,
     .operand = "[PIPELINE]",
     .help = "Prints the shapes, types, passes and memory of the pipelines."},
    {.name = "inspect",
     .bit = INSPECT,
     .run = command_inspect,
     .operand = "PATH",
     .help = "Says what some data is, and prints a configuration that reads it."},
    {.name = "bench",
     .bit = BENCH,
     .run = command_bench,
     .operand = "PIPELINE",
     .help = "Measures a pipeline's throughput and cost per stage, with no client."},
    {.name = "preview",
     .bit = PREVIEW,
     .run = command_preview,
     .operand = "PIPELINE",
     .help = "Draws the first batch, with its layout and normalization undone."},
    {.name = "explain",
     .bit = EXPLAIN,
     .run = command_explain,
     .operand = "PIPELINE",
     .help = "Says where one row of a batch came from, and what each transform did."},
    {.name = "status",
     .bit = STATUS,
     .run = command_status,
     .help = "Shows who is connected, how fast, and what holds each stream back."},
};

// A flag either stands for a key of the configuration, or fills a member of the invocation.
typedef struct {
    const char *name;
    int commands;
    const char *value_name, *help;
    const char *key;
    const char *variable; // of the environment, which gives its default
    Arg member;
    size_t given_offset; // of a bool that says it was given, or 0
    char letter;
} Flag;

#define MEMBER(path, arg_type, ...) \
    .member = {.type = arg_type, .offset = offsetof(Invocation, path), __VA_ARGS__}
#define OPTIONAL(path, ...) \
    MEMBER(path.value, __VA_ARGS__), .given_offset = offsetof(Invocation, path.is_given)

static const Flag flags[] = {
    {.name = "config",
     .commands = CONFIGURED,
     .value_name = "FILE",
     .help = "the YAML file",
     MEMBER(source.file, ARG_TEXT),
     .letter = 'c'},
    {.name = "listen",
     .commands = SERVE,
     .value_name = "ADDR",
     .help = "unix:PATH or HOST:PORT; may be repeated",
     .key = "listen"},
    {.name = "metrics",
     .commands = SERVE,
     .value_name = "ADDR",
     .help = "HOST:PORT, or off",
     .key = "metrics"},
    {.name = "threads",
     .commands = CONFIGURED,
     .value_name = "N",
     .help = "worker threads, or auto",
     .key = "threads"},
    {.name = "cpu",
     .commands = CONFIGURED,
     .value_name = "LEVEL",
     .help = "scalar, avx2, avx512 or neon",
     .key = "cpu"},
    {.name = "io", .commands = CONFIGURED, .value_name = "METHOD", .help = "uring or pread", .key = "io"},
    {.name = "log-level",
     .commands = CONFIGURED,
     .value_name = "LEVEL",
     .help = "error, warning, info or debug",
     .key = "log_level"},
    {.name = "log-format",
     .commands = SERVE,
     .value_name = "FORMAT",
     .help = "text or json",
     .key = "log_format"},
    {.name = "set",
     .commands = CONFIGURED,
     .value_name = "KEY=VALUE",
     .help = "any key, as in pipelines.train.seed=1; may be repeated",
     .key = ""},
    {.name = "set",
     .commands = INSPECT,
     .value_name = "KEY=VALUE",
     .help = "a key that a URL needs, as in credentials=none; may be repeated",
     .key = ""},
    {.name = "base-dir",
     .commands = CONFIGURED,
     .value_name = "FOLDER",
     .help = "where the file's relative paths start, if not in its folder",
     MEMBER(source.base_folder, ARG_TEXT)},
    {.name = "exit-with-stdin",
     .commands = SERVE,
     .help = "stop when standard input closes",
     MEMBER(exit_with_stdin, ARG_BOOL)},
    {.name = "check-functions",
     .commands = SERVE,
     .help = "as check does, refuse a Python function that gives different results for one sample",
     MEMBER(source.checks_functions, ARG_BOOL)},
    {.name = "data",
     .commands = CHECK,
     .help = "also decode every sample; list the bad ones and the labels' ranges",
     MEMBER(reads_data, ARG_BOOL)},
    {.name = "output",
     .commands = PREVIEW,
     .value_name = "FILE",
     .help = "the PNG to write (default preview.png)",
     MEMBER(output, ARG_TEXT),
     .letter = 'o'},
    {.name = "id",
     .commands = EXPLAIN,
     .value_name = "N",
     .help = "the sample, as in the batch's _id",
     OPTIONAL(explain.id, ARG_INT, .max = 1e18)},
    {.name = "epoch",
     .commands = EXPLAIN,
     .value_name = "E",
     .help = "with --id: in which epoch (default 0)",
     OPTIONAL(explain.epoch, ARG_INT, .max = 1e18)},
    {.name = "repeat",
     .commands = EXPLAIN,
     .value_name = "K",
     .help = "with --id: which of its repeats (default 0)",
     OPTIONAL(explain.repeat, ARG_INT, .max = 1e18)},
    {.name = "step",
     .commands = EXPLAIN,
     .value_name = "S",
     .help = "instead of --id: the batch, from 0",
     OPTIONAL(explain.step, ARG_INT, .max = 1e18)},
    {.name = "row",
     .commands = EXPLAIN,
     .value_name = "R",
     .help = "with --step: the row of the global batch, from 0",
     OPTIONAL(explain.row, ARG_INT, .max = 1e18)},
    {.name = "seed",
     .commands = EXPLAIN,
     .value_name = "N",
     .help = "the seed, if the client set one",
     OPTIONAL(explain.seed, ARG_UNSIGNED, .optional = true)},
    {.name = "batch-size",
     .commands = EXPLAIN,
     .value_name = "N",
     .help = "the global batch size, if the client set one",
     OPTIONAL(explain.batch_size, ARG_INT, .min = 1, .max = PIPELINE_MAX_BATCH)},
    {.name = "epochs",
     .commands = EXPLAIN,
     .value_name = "N",
     .help = "a number or forever, if the client set it",
     OPTIONAL(explain.epochs, ARG_INT, .min = 1, .max = 1e9, .zero_word = "forever")},
    {.name = "output",
     .commands = EXPLAIN,
     .value_name = "FILE",
     .help = "also draw each step into this PNG",
     MEMBER(output, ARG_TEXT),
     .letter = 'o'},
    {.name = "shards",
     .commands = EXPLAIN,
     .value_name = "N",
     .help = "give the tensor transforms one block of N",
     MEMBER(shards, ARG_INT, .min = 1, .max = PIPELINE_MAX_BATCH)},
    {.name = "progress",
     .commands = CONFIGURED | INSPECT,
     .value_name = "STYLE",
     .help = "how long waits are shown: auto, json or off; also $INFEEDD_PROGRESS",
     .variable = "INFEEDD_PROGRESS",
     MEMBER(progress, ARG_CHOICE, .choices = progress_style_names)},
    {.name = "shards",
     .commands = CHECK | BENCH | PREVIEW,
     .value_name = "N",
     .help = "take one block of N instead of the whole batch",
     MEMBER(shards, ARG_INT, .min = 1, .max = PIPELINE_MAX_BATCH)},
    {.name = "seconds",
     .commands = BENCH,
     .value_name = "S",
     .help = "how long to measure (default 10)",
     MEMBER(seconds, ARG_NUMBER, .min = 0.001, .max = 86400)},
    {.name = "address",
     .commands = STATUS,
     .value_name = "ADDR",
     .help = "the daemon's, if not the default or INFEEDD_ADDRESS",
     MEMBER(address, ARG_TEXT)},
    {.name = "watch", .commands = STATUS, .help = "show it again every 2 seconds", MEMBER(watch, ARG_BOOL)},
    {.name = "yaml", .commands = INSPECT, .help = "print only the configuration", MEMBER(yaml, ARG_BOOL)},
    {.name = "json", .commands = BENCH | EXPLAIN, .help = "print JSON", MEMBER(json, ARG_BOOL)},
};

static void print_usage(FILE *out) {
    fputs("infeedd reads, decodes and lays out image datasets for a training job.\n\nusage: infeedd COMMAND "
          "[FLAG]...\n\n",
          out);
    for (const Command *command = commands; command < commands + COUNT_OF(commands); command++)
        fprintf(out, "  %-9s%s\n", command->name, command->help);
    fputs("\n`infeedd COMMAND --help` lists a command's flags, and `infeedd --version` gives the version.\n"
          "`infeedd help config`, `help sources` and `help transforms` describe the YAML file.\n"
          "`infeedd help --json` gives all three to programs.\n",
          out);
}

static int print_command_help(const Command *command) {
    printf("usage: infeedd %s%s%s%s [FLAG]...\n\n%s\n\n", command->name,
           command->bit & CONFIGURED ? " -c FILE" : "", command->operand ? " " : "",
           command->operand ? command->operand : "", command->help);
    for (const Flag *flag = flags; flag < flags + COUNT_OF(flags); flag++) {
        Text usage = {0};
        if (flag->letter)
            text_append(&usage, "-%c, ", flag->letter);
        text_append(&usage, "--%s %s", flag->name, flag->value_name ? flag->value_name : "");
        if (flag->commands & command->bit)
            printf("  %-22s%s\n", usage.chars, flag->help);
    }
    return EXIT_SUCCESS;
}

static const Command *find_command(const char *name) {
    const char *names[COUNT_OF(commands)];
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(name, commands[i].name) == 0)
            return &commands[i];
        names[i] = commands[i].name;
    }
    log_error("unknown command \"%s\"; %s", name, text_suggest(name, names, COUNT_OF(names)).chars);
    return NULL;
}

static void take_flag(Invocation *invocation, const Flag *flag, const char *value, Problems *problems) {
    Arena *arena = &invocation->arena;
    ConfigLocation place = {.file = arena_printf(arena, "--%s", flag->name)};
    if (!flag->key) {
        Arg arg = flag->member;
        arg.name = flag->name;
        args_parse_one(&arg, value_scalar(arena, value, place), (char *)invocation + arg.offset, problems);
        if (flag->given_offset)
            *((bool *)invocation + flag->given_offset) = true;
        return;
    }
    Override override = {place.file, flag->key, value, .adds_to_list = strcmp(flag->key, "listen") == 0};
    if (!flag->key[0]) {
        const char *equals = strchr(value, '=');
        if (!equals || equals == value) {
            problems_add(problems, place, "expected KEY=VALUE, not \"%s\"", value);
            return;
        }
        const char *key = arena_strndup(arena, value, equals - value);
        override = (Override){arena_printf(arena, "--set %s", key), key, equals + 1, .is_yaml = true};
    }
    *ARENA_PUSH(arena, invocation->source.overrides, invocation->source.override_count) = override;
}

enum { HELP = 'h', FIRST_FLAG = 256 };

// Returns whether help was asked for.
static bool read_flags(const Command *command, int argc, char **argv, Invocation *invocation,
                       Problems *problems) {
    struct option options[COUNT_OF(flags) + 2] = {{"help", no_argument, NULL, HELP}};
    const char *names[COUNT_OF(flags)];
    Text letters = {":h"};
    size_t count = 0;
    for (const Flag *flag = flags; flag < flags + COUNT_OF(flags); flag++) {
        if (!(flag->commands & command->bit))
            continue;
        names[count++] = arena_printf(&invocation->arena, "--%s", flag->name);
        options[count] =
            (struct option){flag->name, flag->value_name != NULL, NULL, FIRST_FLAG + (int)(flag - flags)};
        const char *inherited = flag->variable ? getenv(flag->variable) : NULL;
        if (inherited)
            take_flag(invocation, flag, inherited, problems);
        if (flag->letter)
            text_append(&letters, "%c:", flag->letter);
    }
    ConfigLocation place = {.file = "infeedd"};
    for (int found; (found = getopt_long(argc, argv, letters.chars, options, NULL)) != -1;) {
        if (found == HELP)
            return true;
        if (found == ':')
            problems_add(problems, place, "%s needs a value", argv[optind - 1]);
        else if (found == '?')
            problems_add(problems, place, "%s has no flag %s; %s", command->name, argv[optind - 1],
                         text_suggest(argv[optind - 1], names, count).chars);
        for (const Flag *flag = flags; flag < flags + COUNT_OF(flags); flag++)
            if (found == flag->letter || found == FIRST_FLAG + (flag - flags))
                take_flag(invocation, flag, optarg ? optarg : "true", problems);
    }
    if (command->operand && optind < argc)
        invocation->operand = invocation->source.only_pipeline = argv[optind++];
    else if (command->operand && command->operand[0] != '[')
        problems_add(problems, place, "%s needs a %s", command->name, command->operand);
    if (optind < argc && problems->count == 0)
        problems_add(problems, place, "%s does not take \"%s\"%s", command->name, argv[optind],
                     command->bit == INSPECT ? "; give one path, and put a pattern in quotes" : "");
    if (command->bit & CONFIGURED && !invocation->source.file)
        problems_add(problems, place, "%s needs -c FILE", command->name);
    return false;
}

static int run_command(const Command *command, int argc, char **argv) {
    Invocation invocation = {0};
    Problems problems = {.arena = &invocation.arena};
    int status = EXIT_USAGE;
    bool wants_help = read_flags(command, argc, argv, &invocation, &problems);
    progress_configure(invocation.progress);
    if (wants_help)
        status = print_command_help(command);
    else if (problems.count == 0)
        status = command->run(&invocation);
    for (size_t i = 0; i < problems.count && status == EXIT_USAGE; i++)
        fprintf(stderr, "%s\n", problems.items[i].text);
    arena_destroy(&invocation.arena);
    return status;
}

int main(int argc, char **argv) {
    scratch_configure_malloc();
    const char *first = argc > 1 ? argv[1] : "";
    if (strcmp(first, "--version") == 0) {
        puts("infeedd " INFEEDD_VERSION);
        return EXIT_SUCCESS;
    }
    bool wants_help = strcmp(first, "help") == 0 || strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0;
    if (argc < 2 + wants_help) {
        print_usage(wants_help ? stdout : stderr);
        return wants_help ? EXIT_SUCCESS : EXIT_USAGE;
    }
    if (wants_help && help_print(argv[2]))
        return EXIT_SUCCESS;
    const Command *command = find_command(argv[1 + wants_help]);
    if (!command)
        return EXIT_USAGE;
    return wants_help ? print_command_help(command) : run_command(command, argc - 1, argv + 1);
}
