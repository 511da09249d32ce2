#include "daemon/commands/help.h"

#include <jansson.h>
#include <string.h>

#include "daemon/commands/command.h"
#include "infeed/formats/formats.h"
#include "infeed/formats/mixture_parse.h"
#include "infeed/formats/source_parse.h"

static json_t *describe_arg(const Arg *arg) {
    static const char *const types[] = {
        [ARG_BOOL] = "bool", [ARG_INT] = "int",       [ARG_UNSIGNED] = "int",    [ARG_NUMBER] = "number",
        [ARG_SIZE] = "size", [ARG_CHOICE] = "choice", [ARG_TEXT] = "text",       [ARG_PATH] = "path",
        [ARG_INTS] = "ints", [ARG_PAIRS] = "pairs",   [ARG_NUMBERS] = "numbers", [ARG_TEXTS] = "texts",
        [ARG_VALUE] = "any"};
    json_t *choices = json_array();
    for (const char *const *choice = arg->choices; choice && *choice; choice++)
        json_array_append_new(choices, json_string(*choice));
    return json_pack("{ss ss ss ss? sb sb sb ss? so}", "name", arg->name, "type", types[arg->type], "help",
                     arg->help, "default", arg->fallback, "required", !arg->fallback && !arg->optional,
                     "bare", arg->bare, "allows_null", arg->allows_null, "word", arg->zero_word, "choices",
                     choices);
}

// Adds it to `out` and returns it. Without `out`, prints it.
static json_t *add_section(json_t *out, const char *name, const char *help, const Arg *args) {
    if (!out) {
        printf("%s: %s\n", name, help);
        args_print_help(args, stdout);
        putchar('\n');
        return NULL;
    }
    json_t *keys = json_array(), *section = json_pack("{ss so}", "help", help, "keys", keys);
    for (const Arg *arg = args; arg->name; arg++)
        json_array_append_new(keys, describe_arg(arg));
    json_object_set_new(out, name, section);
    return section;
}

static void add_config(json_t *out) {
    add_section(out, "top level",
                "The daemon's settings. A flag on the command line overrides the key of the same name.",
                config_args);
    add_section(out, "tls",
                "Under `tls`, at the top level: the files that secure the daemon's TCP addresses.", tls_args);
    add_section(out, "python", "Under `python`, at the top level: the processes that run your own functions.",
                python_args);
    add_section(out, "a pipeline", "Each entry under `pipelines` has these keys.", pipeline_args);
    add_section(out, "shuffle",
                "Under a pipeline's `shuffle`, in place of true: an order that reads a bucket in long runs.",
                partitions_args);
    add_section(out, "cache", "Under a pipeline's `cache`. Each cache counts against memory_limit.",
                caches_args);
    for (const BatchOp *const *op = batch_ops; *op; op++)
        add_section(out, (*op)->name, "It works on several rows at once, so it is a key of the pipeline.",
                    (*op)->args);
    add_section(out, "a field", "Each entry under a pipeline's `fields` has these keys.", field_args);
}

static void add_sources(json_t *out) {
    add_section(out, "any source", "A source has `format`, the keys of that format, and these.", source_args);
    add_section(out, "a source with URLs",
                "A source whose path starts with gs://, s3:// or https:// also has these keys.", remote_args);
    for (const Format *const *format = formats; *format; format++)
        add_section(out, (*format)->name, (*format)->help, (*format)->args);
    add_section(out, "mixture", mixture_help, mixture_args);
    add_section(out, "a source in a mixture", "Each entry under a mixture's `sources` also has these keys.",
                mixture_member_args);
}

static void add_transforms(json_t *out) {
    add_section(out, "any sample transform",
                "A sample transform also takes this argument, if skipping it leaves the type and the axes as "
                "they are.",
                op_common_args);
    for (const Op *const *op = ops; *op; op++) {
        json_t *section = add_section(out, (*op)->name, (*op)->help, (*op)->args);
        if (section)
            json_object_set_new(section, "works_on", json_string((*op)->plan ? "block" : "sample"));
    }
}

bool help_print(const char *topic) {
    static const struct {
        const char *name;
        void (*add)(json_t *out);
    } topics[] = {{"config", add_config}, {"sources", add_sources}, {"transforms", add_transforms}};
    for (size_t i = 0; i < COUNT_OF(topics); i++) {
        if (strcmp(topic, topics[i].name) == 0) {
            topics[i].add(NULL);
            return true;
        }
    }
    if (strcmp(topic, "--json") != 0)
        return false;
    json_t *all = json_object();
    for (size_t i = 0; i < COUNT_OF(topics); i++) {
        json_t *sections = json_object();
        topics[i].add(sections);
        json_object_set_new(all, topics[i].name, sections);
    }
    json_dumpf(all, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(all);
    return true;
}
