// `infeedd inspect`: what some data is, and a configuration that reads it.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "base/log.h"
#include "daemon/command.h"
#include "daemon/starter.h"

enum { MOST_CLASSES_SHOWN = 8 };

static Text describe_span(Span span) {
    Text text = {0};
    text_append(&text, span.low == span.high ? "%.10g" : "%.10g to %.10g", span.low, span.high);
    return text;
}

static void print_feature(const FeatureSurvey *feature, const Survey *survey) {
    Text name = {0};
    text_append(&name, feature->array ? "%s[%s]" : "%s%s", feature->name,
                feature->array ? feature->array : "");
    printf("  %-26s ", command_plain(name.chars).chars);
    if (survey_is_image(feature))
        printf("image (%s), %s wide, %s high", feature->codecs.chars, describe_span(feature->axes[1]).chars,
               describe_span(feature->axes[0]).chars);
    else if (feature->array_count > 0)
        printf("array, the first %s", shape_describe(feature->dtype, &feature->shape).chars);
    else if (feature->integer_count == feature->count)
        printf("a whole number as text: %s", describe_span(feature->value).chars);
    else if (feature->dtype == DTYPE_BYTES)
        printf("%s bytes", describe_span(feature->length).chars);
    else if (feature->shape.rank == 1 && (feature->length.low != 1 || feature->length.high != 1))
        printf("a list of %s %s", describe_span(feature->length).chars, dtype_name(feature->dtype));
    else
        printf("%s", feature->shape.rank > 1 ? shape_describe(feature->dtype, &feature->shape).chars
                                             : dtype_name(feature->dtype));
    if (feature->dtype != DTYPE_BYTES && feature->value.low <= feature->value.high)
        printf(": %s", describe_span(feature->value).chars);
    if (feature->turned_count > 0)
        printf("; %" PRId64 " turned by EXIF orientation", feature->turned_count);
    if (survey_is_image(feature) && feature->image_count < feature->count)
        printf("; %" PRId64 " cannot be read", feature->count - feature->image_count);
    if (feature->count < survey->sample_count - survey->bad_count)
        printf("; only in %s", text_count(feature->count, "sample").chars);
    putchar('\n');
}

static void print_skipped(size_t count, const char *example) {
    if (count > 0)
        printf("skipped: %s, such as %s\n", text_count(count, "file").chars, command_plain(example).chars);
}

static void print_report(const Dataset *dataset, const Survey *survey) {
    Text classes = {0};
    for (size_t i = 0; i < dataset->classes.count && i <= MOST_CLASSES_SHOWN; i++)
        text_list(&classes, i < MOST_CLASSES_SHOWN ? dataset->classes.at[i] : "...");
    printf("%s: %s in %s, %s\n", dataset->declared->name, text_count(dataset->sample_count, "sample").chars,
           text_count(dataset->files.count, "file").chars,
           text_size(files_total_size(&dataset->files)).chars);
    print_skipped(dataset->skipped_count, dataset->skipped_example);
    if (dataset->classes.count > 0)
        printf("%s: %s\n", text_count(dataset->classes.count, "class").chars,
               command_plain(classes.chars).chars);
    printf("features, from %s:\n", text_count(survey->sample_count, "sample").chars);
    for (int i = 0; i < survey->feature_count; i++)
        print_feature(&survey->features[i], survey);
    if (survey->bad_count > 0)
        printf("%" PRId64 " of them are bad, such as %s\n", survey->bad_count,
               command_plain(survey->first_bad.message).chars);
    putchar('\n');
}

// What stays of a split once it has been read. The dataset is closed.
typedef struct {
    Dataset *dataset;
    Survey survey;
    bool has_starter;
} Findings;

static bool examine(Findings *findings, const Split *split, Arena *arena, Error *error) {
    Problems problems = {.arena = arena};
    Environment environment = {host_memory() / 4, {cache_default_folder(arena), CACHE_DEFAULT_LIMIT}};
    Dataset *dataset = findings->dataset = dataset_parse(split->source, &environment, &problems);
    if (!dataset)
        return REFUSE(error, "%s", problems.items[0].text);
    bool ok = dataset_open(dataset, error) && survey_take(&findings->survey, dataset, error);
    dataset_close(dataset);
    return ok;
}

static bool have_same_classes(const Dataset *a, const Dataset *b) {
    bool same = a->classes.count == b->classes.count;
    for (size_t i = 0; same && a->classes.count > 1 && i < a->classes.count; i++)
        same = strcmp(a->classes.at[i], b->classes.at[i]) == 0;
    return same;
}

// --set gives keys of the source, such as a bucket's credentials.
static void add_settings(Value *source, const Invocation *invocation, Place place, Arena *arena) {
    for (size_t i = 0; i < invocation->source.override_count; i++) {
        const Override *given = &invocation->source.overrides[i];
        value_append(arena, source, value_scalar(arena, given->key, place),
                     value_scalar(arena, given->value, place));
    }
}

static bool find_sources(Discovery *found, const Invocation *invocation, Arena *arena, Error *error) {
    Place place = {.file = "inspect", .folder = getcwd(arena_alloc(arena, PATH_MAX, 1), PATH_MAX)};
    Problems problems = {.arena = arena};
    Value *settings = value_new(arena, VALUE_MAP, place);
    Remote remote = {.cache = {cache_default_folder(arena), CACHE_DEFAULT_LIMIT}, arena};
    add_settings(settings, invocation, place, arena);
    if (!args_parse(remote_args, settings, "--set", &remote.settings, &problems))
        return REFUSE(error, "%s", problems.items[0].text);
    bool ok = discover(found, value_scalar(arena, invocation->operand, place), &remote, arena, error);
    remote_close(&remote);
    for (size_t i = 0; ok && i < found->split_count; i++)
        add_settings(found->splits[i].source, invocation, place, arena);
    return ok;
}

static bool inspect(const Invocation *invocation, Arena *arena, Error *error) {
    Discovery found;
    if (!find_sources(&found, invocation, arena, error))
        return false;
    if (found.skipped.count > 0) {
        fputs(invocation->yaml ? "# " : "", stdout); // one of them may be a damaged shard
        print_skipped(found.skipped.count, found.skipped.at[0].path);
    }
    Findings *all = arena_alloc(arena, found.split_count, sizeof *all);
    for (size_t i = 0; i < found.split_count; i++) {
        const char *name = found.splits[i].name;
        bool ok = examine(&all[i], &found.splits[i], arena, error);
        if (ok && !invocation->yaml && found.split_count > 1)
            printf("split %s\n", command_plain(name).chars);
        if (ok && !invocation->yaml)
            print_report(all[i].dataset, &all[i].survey);
        all[i].has_starter = ok && (starter_has_field(&all[i].survey) ||
                                    FAIL_SAMPLE(error, "no feature is an image or numbers of a fixed "
                                                       "length, so there is no starter configuration"));
        if (!all[0].has_starter)
            return false;
        // People often copy only the split that they train on.
        if (!all[i].has_starter)
            log_warning("leaving out %s: %s", name, error->message);
        else if (!have_same_classes(all[0].dataset, all[i].dataset))
            log_warning("%s has other class folders than %s, so their labels do not agree; see `classes` in "
                        "`infeedd help sources`",
                        name, found.splits[0].name);
    }
    puts("pipelines:");
    for (size_t i = 0; i < found.split_count; i++)
        if (all[i].has_starter)
            starter_print(&found.splits[i], all[i].dataset, &all[i].survey, &all[0].survey);
    return true;
}

int command_inspect(const Invocation *invocation) {
    Arena arena = {0};
    Error error;
    kernels_select(CPU_AUTO);
    int status = inspect(invocation, &arena, &error) ? EXIT_SUCCESS : command_fail(&error);
    arena_destroy(&arena);
    return status;
}
