// `infeedd inspect`: what some data is, and a configuration that reads it.
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "daemon/command.h"
#include "infeed/guess.h"
#include "infeed/survey.h"

enum { USUAL_BATCH = 128, USUAL_SIDE = 224, MOST_CLASSES_SHOWN = 8 };

static bool is_image(const FeatureSurvey *feature) {
    return feature->image_count * 2 > feature->count;
}

static Text describe_span(Span span) {
    Text text = {0};
    text_append(&text, span.low == span.high ? "%.10g" : "%.10g to %.10g", span.low, span.high);
    return text;
}

static void print_feature(const FeatureSurvey *feature, const Survey *survey) {
    printf("  %-26s ", command_plain(feature->name).chars);
    if (is_image(feature))
        printf("image (%s), %s wide, %s high", feature->codecs.chars, describe_span(feature->width).chars,
               describe_span(feature->height).chars);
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
        printf("; %" PRId64 " are turned by their EXIF orientation", feature->turned_count);
    if (is_image(feature) && feature->image_count < feature->count)
        printf("; %" PRId64 " cannot be read", feature->count - feature->image_count);
    if (feature->count < survey->sample_count - survey->bad_count)
        printf("; only in %" PRId64 " samples", feature->count);
    putchar('\n');
}

static void print_report(const Dataset *dataset, const Survey *survey) {
    int64_t bytes = 0;
    Text classes = {0}, splits = {0};
    for (size_t i = 0; i < dataset->files.count; i++)
        bytes += dataset->files.at[i].size;
    for (size_t i = 0; i < dataset->classes.count && i <= MOST_CLASSES_SHOWN; i++)
        text_list(&classes, i < MOST_CLASSES_SHOWN ? dataset->classes.at[i] : "...");
    for (size_t i = 0; i < dataset->splits.count; i++)
        text_list(&splits, dataset->splits.at[i]);
    printf("%s: %" PRIu64 " samples in %zu files, %s\n", dataset->declared->name, dataset->sample_count,
           dataset->files.count, text_size(bytes).chars);
    if (dataset->skipped_count > 0)
        printf("skipped: %zu files, such as %s\n", dataset->skipped_count,
               command_plain(dataset->skipped_example).chars);
    if (dataset->splits.count > 0)
        printf("splits: %s\n", command_plain(splits.chars).chars);
    if (dataset->classes.count > 0)
        printf("%zu classes: %s\n", dataset->classes.count, command_plain(classes.chars).chars);
    printf("features, from %" PRId64 " samples:\n", survey->sample_count);
    for (int i = 0; i < survey->feature_count; i++)
        print_feature(&survey->features[i], survey);
    if (survey->bad_count > 0)
        printf("%" PRId64 " of them are bad, such as %s\n", survey->bad_count,
               command_plain(survey->first_bad.message).chars);
    putchar('\n');
}

// JSON's strings are also YAML's.
static void print_quoted(const char *text) {
    json_t *string = json_string(text);
    json_dumpf(string ? string : (string = json_string(command_plain(text).chars)), stdout, JSON_ENCODE_ANY);
    json_decref(string);
}

// Features that most samples lack, that vary in length or that are other bytes need the user's decision.
static bool suits_a_field(const FeatureSurvey *feature, const Survey *survey) {
    if (feature->count * 2 <= survey->sample_count)
        return false;
    if (feature->dtype == DTYPE_BYTES)
        return is_image(feature) ||
               (feature->integer_count == feature->count && strcmp(feature->name, "key") != 0);
    return feature->length.low == feature->length.high && feature->length.low > 0;
}

static void print_image_transforms(const FeatureSurvey *feature) {
    double side = fmin(fmin(feature->height.high, feature->width.high), USUAL_SIDE);
    printf("\n          - decode_image%s\n          - random_resized_crop: {size: %.0f}\n          - "
           "random_flip\n"
           "          - normalize: imagenet\n          - cast: bfloat16\n",
           feature->turned_count ? ": {exif: true}" : "", side);
}

static void print_fields(const Survey *survey) {
    bool has_image = false, has_label = false;
    for (int i = 0; i < survey->feature_count; i++) {
        has_image |=
            strcmp(survey->features[i].name, "image") == 0 && suits_a_field(&survey->features[i], survey);
        has_label |=
            strcmp(survey->features[i].name, "label") == 0 && suits_a_field(&survey->features[i], survey);
    }
    for (const FeatureSurvey *feature = survey->features; feature < survey->features + survey->feature_count;
         feature++) {
        if (!suits_a_field(feature, survey))
            continue;
        bool counts_from_one = strcmp(feature->name, "image/class/label") == 0 && feature->value.low >= 1;
        const char *name = feature->name + strspn(feature->name, "_");
        if (is_image(feature) && !has_image) {
            name = "image";
            has_image = true;
        } else if ((strcmp(feature->name, "image/class/label") == 0 || strcmp(feature->name, "cls") == 0) &&
                   !has_label) {
            name = "label";
            has_label = true;
        }
        fputs("      ", stdout);
        print_quoted(name);
        fputs(":\n        from: ", stdout);
        print_quoted(feature->name);
        fputs(feature->dtype >= DTYPE_FLOAT64 || counts_from_one ? "\n        transforms:" : "\n", stdout);
        if (is_image(feature))
            print_image_transforms(feature);
        else if (feature->dtype >= DTYPE_FLOAT64)
            puts(feature->dtype == DTYPE_BYTES ? " [parse_int]" : " [{cast: float32}]");
        else if (counts_from_one)
            puts(" [{add: -1}] # these files seem to count classes from 1");
    }
}

static void print_starter(const Dataset *dataset, const Value *source, const Survey *survey) {
    int64_t bad = survey->bad_count + (dataset->damaged_count > 0);
    for (const FeatureSurvey *feature = survey->features; feature < survey->features + survey->feature_count;
         feature++)
        if (suits_a_field(feature, survey))
            bad += survey->sample_count - survey->bad_count -
                   (is_image(feature) ? feature->image_count : feature->count);
    fputs("pipelines:\n  train:\n    source:\n", stdout);
    for (const ValueItem *item = source->items; item < source->items + source->count; item++) {
        printf("      %s: ", item->key->text);
        print_quoted(item->value->text);
        putchar('\n');
    }
    printf("    batch_size: %" PRId64 "\n    shuffle: true\n",
           min64(USUAL_BATCH, (int64_t)dataset->sample_count));
    if (bad > 0)
        printf("    on_error: mask # `infeedd check --data` lists the bad samples\n    max_bad: %.2f\n",
               fmin(2.0 * (double)bad / (double)survey->sample_count + 0.01, 1));
    puts("    fields:");
    print_fields(survey);
}

static void set(Arena *arena, Value *source, const char *key, const char *text) {
    value_append(arena, source, value_scalar(arena, key, source->place),
                 value_scalar(arena, text, source->place));
}

static Dataset *open_source(Value *source, Problems *problems, Error *error) {
    Environment environment = {host_memory() / 4,
                               {cache_default_folder(problems->arena), CACHE_DEFAULT_LIMIT}};
    Dataset *dataset = dataset_parse(source, &environment, problems);
    if (dataset_open(dataset, error))
        return dataset;
    dataset_close(dataset);
    if (dataset->splits.count == 0 || value_get(source, "split") || dataset->files.count > 0)
        return NULL;
    set(problems->arena, source, "split", dataset->splits.at[0]);
    return open_source(source, problems, error);
}

// A folder of shards often holds other files too, and then only the shards' names are taken.
static const char *narrow_path(Arena *arena, const char *path, const Files *files, const Format *format) {
    Files shards = {0};
    for (size_t i = 0; format->scan && i < files->count; i++)
        if (files->at[i].size == 0 || guess_file(&files->at[i]) == format)
            *ARENA_PUSH(arena, shards.at, shards.count) = files->at[i];
    if (shards.count == 0 || shards.count == files->count)
        return path;
    const char *first = shards.at[0].path, *last = shards.at[shards.count - 1].path,
               *extension = strrchr(basename(first), '.');
    int common = 0;
    while (first[common] && first[common] == last[common])
        common++;
    bool share_extension = extension && extension >= first + common &&
                           strcmp(extension, strrchr(last, '.') ? strrchr(last, '.') : "") == 0;
    return shards.count == 1
               ? first
               : arena_printf(arena, "%.*s*%s", common, first, share_extension ? extension : "");
}

static bool inspect(const Invocation *invocation, Arena *arena, Error *error) {
    char here[PATH_MAX];
    Place place = {.file = "inspect", .folder = getcwd(here, sizeof here)};
    Problems problems = {.arena = arena};
    Files files = {0};
    Value *given = value_scalar(arena, invocation->operand, place),
          *source = value_new(arena, VALUE_MAP, place);
    if (!files_find(given, arena, &files, error))
        return false;
    const Format *format = guess_files(&files);
    if (!format)
        return FAIL(error, ERROR_INVALID, "%s%s; `infeedd help sources` lists the formats", files.at[0].path,
                    files.at[0].size ? " is in no known format" : " is empty");
    set(arena, source, "format", format->name);
    set(arena, source, "path", narrow_path(arena, value_path(arena, given), &files, format));
    Dataset *dataset = open_source(source, &problems, error);
    Survey *survey = ARENA_NEW(arena, Survey);
    bool ok = dataset && survey_take(survey, dataset, error), has_field = false;
    for (int i = 0; ok && i < survey->feature_count; i++)
        has_field |= suits_a_field(&survey->features[i], survey);
    if (ok && !invocation->yaml)
        print_report(dataset, survey);
    if (ok && has_field)
        print_starter(dataset, source, survey);
    if (dataset)
        dataset_close(dataset);
    return ok &&
           (has_field || FAIL(error, ERROR_BAD_SAMPLE, "%s, so there is no starter configuration",
                              survey->feature_count ? "no feature is an image or numbers of a fixed length"
                                                    : "no record is a tf.Example"));
}

int command_inspect(const Invocation *invocation) {
    Arena arena = {0};
    Error error;
    kernels_select(CPU_AUTO);
    int status = inspect(invocation, &arena, &error) ? EXIT_SUCCESS : command_fail(&error);
    arena_destroy(&arena);
    return status;
}
