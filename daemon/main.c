// The command line: subcommands, flags and help.
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "daemon/command.h"
#include "infeed/formats.h"

// Which commands take a flag.
enum {
    SERVE = 1,
    CHECK = 2,
    BENCH = 4,
    STATUS = 8,
    INSPECT = 16,
    PREVIEW = 32,
    CONFIGURED = SERVE | CHECK | BENCH | PREVIEW
};

typedef struct {
    const char *name;
    int bit;
    int (*run)(const Invocation *invocation);
    const char *operand; // in brackets if it may be left out
    const char *help;
} Command;

static const Command commands[] = {
    {"serve", SERVE, command_serve, NULL,
     "Serves the pipelines until SIGTERM or SIGINT. SIGHUP reloads the file."},
    {"check", CHECK, command_check, "[PIPELINE]",
     "Prints the shapes, types, passes and memory of the pipelines."},
    {"inspect", INSPECT, command_inspect, "PATH",
     "Says what some data is, and prints a configuration that reads it."},
    {"bench", BENCH, command_bench, "PIPELINE",
     "Measures a pipeline's throughput and cost per stage, with no client."},
    {"preview", PREVIEW, command_preview, "PIPELINE",
     "Draws the first batch, with its layout and normalization undone."},
    {"status", STATUS, command_status, NULL,
     "Shows who is connected, how fast, and what holds each stream back."},
};

// A flag either stands for a key of the configuration, or fills a member of the invocation.
typedef struct {
    const char *name;
    int commands;
    const char *value_name, *help;
    const char *key;
    Arg member;
    char letter;
} Flag;

#define MEMBER(path, arg_type, ...) \
    .member = {.type = arg_type, .offset = offsetof(Invocation, path), __VA_ARGS__}

static const Flag flags[] = {
    {"config", CONFIGURED, "FILE", "the YAML file", MEMBER(source.file, ARG_TEXT), .letter = 'c'},
    {"listen", SERVE, "ADDR", "unix:PATH or HOST:PORT; may be repeated", .key = "listen"},
    {"metrics", SERVE, "ADDR", "HOST:PORT, or off", .key = "metrics"},
    {"threads", CONFIGURED, "N", "worker threads, or auto", .key = "threads"},
    {"cpu", CONFIGURED, "LEVEL", "scalar, avx2, avx512 or neon", .key = "cpu"},
    {"io", CONFIGURED, "METHOD", "uring or pread", .key = "io"},
    {"log-level", CONFIGURED, "LEVEL", "error, warning, info or debug", .key = "log_level"},
    {"log-format", SERVE, "FORMAT", "text or json", .key = "log_format"},
    {"set", CONFIGURED, "KEY=VALUE", "any key, as in pipelines.train.seed=1; may be repeated", .key = ""},
    {"set", INSPECT, "KEY=VALUE", "a key that a URL needs, as in credentials=none; may be repeated",
     .key = ""},
    {"base-dir", CONFIGURED, "FOLDER", "where the file's relative paths start, if not in its folder",
     MEMBER(source.base_folder, ARG_TEXT)},
    {"exit-with-stdin", SERVE, NULL, "stop when standard input closes", MEMBER(exit_with_stdin, ARG_BOOL)},
    {"data", CHECK, NULL, "also decode every sample; list the bad ones and the labels' ranges",
     MEMBER(reads_data, ARG_BOOL)},
    {"output", PREVIEW, "FILE", "the PNG to write (default preview.png)", MEMBER(output, ARG_TEXT),
     .letter = 'o'},
    {"shards", CHECK | BENCH | PREVIEW, "N", "take one block of N instead of the whole batch",
     MEMBER(shards, ARG_INT, .min = 1, .max = PIPELINE_MAX_BATCH)},
    {"seconds", BENCH, "S", "how long to measure (default 10)",
     MEMBER(seconds, ARG_NUMBER, .min = 0.001, .max = 86400)},
    {"address", STATUS, "ADDR", "the daemon's, if not the default or INFEEDD_ADDRESS",
     MEMBER(address, ARG_TEXT)},
    {"watch", STATUS, NULL, "show it again every 2 seconds", MEMBER(watch, ARG_BOOL)},
    {"yaml", INSPECT, NULL, "print only the configuration", MEMBER(yaml, ARG_BOOL)},
    {"json", BENCH, NULL, "print JSON", MEMBER(json, ARG_BOOL)},
};

static void print_usage(FILE *out) {
    fputs("infeedd reads, decodes and lays out image datasets for a training job.\n\nusage: infeedd COMMAND "
          "[FLAG]...\n\n",
          out);
    for (const Command *command = commands; command < commands + COUNT_OF(commands); command++)
        fprintf(out, "  %-9s%s\n", command->name, command->help);
    fputs("\n`infeedd COMMAND --help` lists a command's flags, and `infeedd --version` gives the version.\n"
          "`infeedd help config`, `help sources` and `help transforms` describe the YAML file.\n",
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

static void print_section(const char *name, const char *help, const Arg *args) {
    printf("%s: %s\n", name, help);
    args_print_help(args, stdout);
    putchar('\n');
}

static bool print_topic(const char *topic) {
    bool is_config = strcmp(topic, "config") == 0, is_sources = strcmp(topic, "sources") == 0,
         is_transforms = strcmp(topic, "transforms") == 0;
    if (is_config) {
        print_section("top level", "Flags override these.", config_args);
        print_section("tls", "Paths of files.", tls_args);
        print_section("a pipeline", "Under pipelines.", pipeline_args);
        print_section("shuffle", "Under a pipeline, for buckets.", partitions_args);
        print_section("cache", "Under a pipeline. Each counts against memory_limit.", caches_args);
        print_section("mix", "Under a pipeline.", mixing_args);
        print_section("a field", "Under a pipeline's fields.", field_args);
    }
    if (is_sources) {
        print_section("any source", "Besides format, and that format's keys.", source_args);
        print_section("a source with URLs", "For gs://, s3:// and https:// paths.", remote_args);
    }
    for (const Format *const *format = formats; is_sources && *format; format++)
        print_section((*format)->name, (*format)->help, (*format)->args);
    for (const Op *const *op = ops; is_transforms && *op; op++)
        print_section((*op)->name, (*op)->help, (*op)->args);
    return is_config || is_sources || is_transforms;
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
    Place place = {.file = arena_printf(arena, "--%s", flag->name)};
    if (!flag->key) {
        Arg arg = flag->member;
        arg.name = flag->name;
        args_parse_one(&arg, value_scalar(arena, value ? value : "true", place),
                       (char *)invocation + arg.offset, problems);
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
        if (flag->letter)
            text_append(&letters, "%c:", flag->letter);
    }
    Place place = {.file = "infeedd"};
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
                take_flag(invocation, flag, optarg, problems);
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
    if (read_flags(command, argc, argv, &invocation, &problems))
        status = print_command_help(command);
    else if (problems.count == 0)
        status = command->run(&invocation);
    for (size_t i = 0; i < problems.count && status == EXIT_USAGE; i++)
        fprintf(stderr, "%s\n", problems.items[i].text);
    arena_destroy(&invocation.arena);
    return status;
}

int main(int argc, char **argv) {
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
    if (wants_help && print_topic(argv[2]))
        return EXIT_SUCCESS;
    const Command *command = find_command(argv[1 + wants_help]);
    if (!command)
        return EXIT_USAGE;
    return wants_help ? print_command_help(command) : run_command(command, argc - 1, argv + 1);
}
