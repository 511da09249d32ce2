// `infeedd inspect`: what some data is, and a configuration that reads it.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "base/log.h"

#include "config/yaml.h"
#include "daemon/commands/command.h"
#include "daemon/commands/inspect/suggest_config.h"
#include "daemon/commands/inspect/survey_report.h"
#include "daemon/commands/inspect/yaml_print.h"
#include "infeed/formats/formats.h"
#include "infeed/formats/image_folder.h"
#include "infeed/formats/source_parse.h"
#include "infeed/inspect/trial.h"
#include "infeed/inspect/unused_files.h"

// What is known of a split.
typedef struct {
    Source *source, *surveyed; // usually the same
    Survey survey;
    Suggestion suggestion;
    bool has_suggestion;
} Findings;

static bool open_source(Source **source, const Value *given, Paths wanted, Arena *arena, Error *error) {
    Problems problems = {.arena = arena};
    Environment environment = {host_memory() / 4, {cache_default_folder(arena), CACHE_DEFAULT_LIMIT}};
    *source = source_parse(given, &environment, &problems);
    return *source ? source_open(*source, wanted, error) : REFUSE(error, "%s", problems.items[0].text);
}

static bool examine(Findings *findings, const Split *split, Arena *arena, Error *error) {
    static const char *no_feature[] = {""}; // as an empty list stands for all
    if (!open_source(&findings->source, split->source, (Paths){no_feature, split->some_files != NULL}, arena,
                     error))
        return false;
    findings->surveyed = findings->source;
    return (!split->some_files ||
            open_source(&findings->surveyed, split->some_files, (Paths){0}, arena, error)) &&
           survey_take(&findings->survey, findings->surveyed, host_memory() / 4, arena, error);
}

static void compare_classes(const char *name, const Source *source, const char *first_name,
                            const Source *first) {
    bool are_folders = strcmp(source->format, format_image_folder.name) == 0;
    // Without classes, a split has no labels that could disagree.
    if (paths_equal(&source->classes, &first->classes) || source->classes.count <= are_folders ||
        first->classes.count <= are_folders)
        return;
    log_warning("%s has other %s than %s, so their labels do not agree%s", name,
                are_folders         ? "class folders"
                : source->class_ids ? "categories"
                                    : "classes",
                first_name,
                are_folders         ? "; see `classes` in `infeedd help sources`"
                : source->class_ids ? "; use category_id"
                                    : "");
}

// --set gives keys of the source, such as a bucket's credentials.
static void add_settings(Value *source, const Invocation *invocation, ConfigLocation place, Arena *arena) {
    for (size_t i = 0; i < invocation->source.override_count; i++) {
        const Override *given = &invocation->source.overrides[i];
        value_append(arena, source, value_scalar(arena, given->key, place),
                     value_scalar(arena, given->value, place));
    }
}

static bool find_sources(Discovery *found, const Invocation *invocation, Arena *arena, Error *error) {
    ConfigLocation place = {.file = "inspect", .folder = getcwd(arena_alloc(arena, PATH_MAX, 1), PATH_MAX)};
    Problems problems = {.arena = arena};
    Value *settings = value_new(arena, VALUE_MAP, place);
    RemoteSettings parsed = {0};
    add_settings(settings, invocation, place, arena);
    if (!args_parse(remote_args, settings, "--set", &parsed, &problems))
        return REFUSE(error, "%s", problems.items[0].text);
    Remote *remote =
        remote_create(&parsed, &(CacheOptions){cache_default_folder(arena), CACHE_DEFAULT_LIMIT}, arena);
    bool ok = discover(found, value_scalar(arena, invocation->operand, place), remote, arena, error);
    remote_close(remote);
    for (size_t i = 0; ok && i < found->split_count; i++) {
        add_settings(found->splits[i].source, invocation, place, arena);
        if (found->splits[i].some_files)
            add_settings(found->splits[i].some_files, invocation, place, arena);
    }
    return ok;
}

// Prints a split's pipeline, and warns if that fails on the data.
static bool suggest(const Split *split, const Findings *findings, Arena *arena, Error *error) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return FAIL_NO_MEMORY(error);
    suggest_config_print(out, split, &findings->suggestion);
    fclose(out);
    fputs(text, stdout);
    Problems problems = {.arena = arena};
    const Value *pipelines =
        yaml_read((Bytes){(const uint8_t *)text, size}, (ConfigLocation){.file = "the starter"}, &problems);
    if (pipelines)
        trial_run(value_get(pipelines->items[0].value, "fields"), findings->surveyed, host_memory() / 4,
                  &problems);
    if (problems.count > 0)
        log_warning("the pipeline %s needs a change before it runs: %s", split->name, problems.items[0].text);
    free(text);
    return true;
}

// One of them may be a damaged shard, or the labels.
static void print_unused_files(Discovery found, const Findings *all, Arena *arena) {
    for (size_t i = 0; i < found.split_count; i++)
        if (all[i].has_suggestion)
            unused_files_subtract(&found.listed, &found.splits[i], all[i].source, &all[i].survey);
    Paths lines = unused_files_describe(&found.listed, found.root_length, arena);
    if (lines.count > 0)
        printf("# No pipeline reads %s:\n", text_count(found.listed.count, "file").chars);
    for (size_t i = 0; i < lines.count; i++)
        printf("#   %s\n", yaml_print_ascii(lines.at[i]).chars);
    size_t images = 0;
    for (size_t i = 0; i < found.listed.count; i++)
        images += image_folder_skips(found.listed.at[i].path);
    if (images > 0)
        printf("# That includes %s of a kind that is skipped by default, as AVIF, HEIC and JPEG 2000 are.\n"
               "# See `extensions` in `infeedd help sources`.\n",
               text_count(images, "image").chars);
}

// People often copy only the split that they train on.
static bool leave_out(const Discovery *found, size_t split, const Error *error) {
    if (split > 0)
        log_warning("leaving out %s: %s", found->splits[split].name, error->message);
    return split > 0;
}

static bool report(const Invocation *invocation, Discovery found, Findings *all, Arena *arena, Error *error) {
    AllSplits splits = {&all[0].survey, arena_alloc(arena, found.split_count, sizeof(Source *)),
                        .arena = arena};
    for (size_t i = 0; i < found.split_count; i++) {
        all[i].has_suggestion = examine(&all[i], &found.splits[i], arena, error);
        if (!all[i].has_suggestion && !leave_out(&found, i, error))
            return false;
        if (!all[i].has_suggestion)
            continue;
        splits.sources[splits.count++] = all[i].source;
        splits.are_sampled |= all[i].surveyed != all[i].source;
        if (!invocation->yaml && found.split_count > 1)
            printf("split %s\n", command_plain(found.splits[i].name).chars);
        if (!invocation->yaml)
            survey_report_print(all[i].source, all[i].surveyed, &all[i].survey);
    }
    for (size_t i = 0; i < found.split_count; i++) {
        if (!all[i].has_suggestion)
            continue;
        all[i].suggestion = suggestion_make(&found.splits[i], all[i].source, &all[i].survey, &splits);
        all[i].has_suggestion =
            suggestion_has_field(&all[i].suggestion) ||
            FAIL_SAMPLE(error, "no feature that the samples share is an image, a caption, a class or numbers "
                               "of a fixed length, so there is no starter configuration");
        if (!all[i].has_suggestion && !leave_out(&found, i, error))
            return false;
        if (all[i].has_suggestion && found.splits[i].task == found.splits[0].task)
            compare_classes(found.splits[i].name, all[i].source, found.splits[0].name, all[0].source);
    }
    for (size_t i = 0; i < found.split_count; i++)
        if (all[i].has_suggestion && !yaml_print_check_paths(found.splits[i].source, error))
            return false;
    print_unused_files(found, all, arena);
    puts("pipelines:");
    for (size_t i = 0; i < found.split_count; i++)
        if (all[i].has_suggestion && !suggest(&found.splits[i], &all[i], arena, error))
            return false;
    return true;
}

static bool inspect(const Invocation *invocation, Arena *arena, Error *error) {
    Discovery found;
    if (!find_sources(&found, invocation, arena, error))
        return false;
    Findings *all = arena_alloc(arena, found.split_count, sizeof *all);
    bool ok = report(invocation, found, all, arena, error);
    for (size_t i = 0; i < found.split_count; i++) {
        if (all[i].surveyed && all[i].surveyed != all[i].source)
            source_close(all[i].surveyed);
        if (all[i].source)
            source_close(all[i].source);
    }
    return ok;
}

int command_inspect(const Invocation *invocation) {
    Arena arena = {0};
    Error error;
    kernels_select(CPU_AUTO);
    int status = inspect(invocation, &arena, &error) ? EXIT_SUCCESS : command_fail(&error);
    arena_destroy(&arena);
    return status;
}
