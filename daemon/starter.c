#include "daemon/starter.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

#include "daemon/command.h"
#include "infeed/formats/example.h"
#include "infeed/inspect/naming.h"

enum { USUAL_BATCH = 128, USUAL_SIDE = 224, VOLUME_BATCH = 2, VOLUME_SIDE = 128 };

#define STEP "          - "
#define EACH_FEATURE(feature, survey)                       \
    const FeatureSurvey *feature = (survey)->features;      \
    feature < (survey)->features + (survey)->feature_count; \
    feature++

typedef struct {
    const Survey *survey, *training;
    bool is_evaluation, has_mask;
    const FeatureSurvey *image; // the main image or volume, which masks follow; may be NULL
} Starter;

// JSON's strings are also YAML's.
static void print_quoted(const char *text) {
    json_t *string = json_string(text);
    json_dumpf(string ? string : (string = json_string(command_plain(text).chars)), stdout, JSON_ENCODE_ANY);
    json_decref(string);
}

static void print_value(const Value *value, int indent) {
    if (value->kind == VALUE_SCALAR) {
        putchar(' ');
        print_quoted(value->text);
    }
    for (size_t i = 0; i < value->count; i++) {
        const Value *key = value->items[i].key;
        printf(key ? "\n%*s%s:" : "\n%*s%s-", indent, "", key ? key->text : "");
        print_value(value->items[i].value, indent + 2);
    }
}

static const char *name_of(const FeatureSurvey *feature) {
    return feature->array ? feature->array : feature->name;
}

static bool is_array(const FeatureSurvey *feature) {
    return feature->array_count * 2 > feature->count;
}

static bool is_spatial(const FeatureSurvey *feature) {
    return survey_is_image(feature) || (is_array(feature) && feature->axis_count > 0);
}

// Features that most samples lack, that vary in length or that are other bytes need the user's decision.
static bool suits_a_field(const FeatureSurvey *feature, const Survey *survey) {
    if (feature->count * 2 <= survey->sample_count)
        return false;
    if (is_spatial(feature))
        return true;
    if (feature->dtype == DTYPE_BYTES)
        return strcmp(feature->name, EXAMPLE_WHOLE_RECORD) == 0 ||
               (feature->integer_count == feature->count && strcmp(feature->name, "key") != 0);
    return feature->length.low == feature->length.high && feature->length.low > 0;
}

static bool has_same_size(const FeatureSurvey *a, const FeatureSurvey *b) {
    bool same = a->axis_count == b->axis_count && is_array(a) == is_array(b);
    for (int axis = 0; same && axis < a->axis_count; axis++)
        same = a->axes[axis].low == b->axes[axis].low && a->axes[axis].high == b->axes[axis].high;
    return same;
}

static bool holds_values(const FeatureSurvey *feature) {
    return feature->value_png_count > 0 && feature->value_png_count == feature->image_count;
}

// By its name, or by being a palette or grey PNG as large as the photo beside it.
static bool is_mask(const Starter *starter, const FeatureSurvey *feature) {
    const FeatureSurvey *image = starter->image;
    return is_spatial(feature) && feature != image &&
           (naming_is_mask(name_of(feature)) ||
            (image && holds_values(feature) && !holds_values(image) && has_same_size(feature, image)));
}

static const FeatureSurvey *find_image(const Survey *survey) {
    const FeatureSurvey *best = NULL;
    for (EACH_FEATURE(feature, survey))
        if (suits_a_field(feature, survey) && is_spatial(feature) && !naming_is_mask(name_of(feature)) &&
            (!best || strcmp(name_of(feature), "image") == 0 ||
             (holds_values(best) && !holds_values(feature) && strcmp(name_of(best), "image") != 0)))
            best = feature;
    return best;
}

static const FeatureSurvey *in_training(const Starter *starter, const FeatureSurvey *feature) {
    for (EACH_FEATURE(other, starter->training))
        if (strcmp(name_of(other), name_of(feature)) == 0 && other->axis_count == feature->axis_count)
            return other;
    return feature;
}

static bool follows_image(const Starter *starter, const FeatureSurvey *feature) {
    return starter->image && has_same_size(feature, starter->image);
}

static void print_image_steps(const Starter *starter, const FeatureSurvey *feature) {
    bool mask = is_mask(starter, feature);
    const Span *axes = in_training(starter, mask && starter->image ? starter->image : feature)->axes;
    if (mask && holds_values(feature))
        printf(STEP "decode_mask%s\n", feature->deep_png_count ? ": uint16" : "");
    else // a mask would not turn with its image
        printf(STEP "decode_image%s\n", feature->turned_count && !starter->has_mask ? ": {exif: true}" : "");
    printf(STEP "%s_resized_crop: {size: %.0f%s}\n", starter->is_evaluation ? "center" : "random",
           fmin(fmin(axes[0].high, axes[1].high), USUAL_SIDE), mask ? ", method: nearest" : "");
    if (!starter->is_evaluation)
        puts(STEP "random_flip");
    if (!mask)
        puts(STEP "normalize: imagenet\n" STEP "cast: bfloat16");
}

static void print_array_crop(const Starter *starter, const FeatureSurvey *feature) {
    const Span *axes = in_training(starter, follows_image(starter, feature) ? starter->image : feature)->axes;
    double side = feature->axis_count == 3 ? VOLUME_SIDE : USUAL_SIDE;
    Text size = {0};
    for (int axis = 0; axis < feature->axis_count; axis++)
        text_append(&size, "%s%.0f", axis ? ", " : "", fmin(axes[axis].high, side));
    if (starter->is_evaluation)
        printf(STEP "center_crop: {size: [%s]}\n", size.chars);
    else
        printf(STEP "pad_to: {size: [%s]}\n" STEP "random_crop: {size: [%s]}\n" STEP "random_flip\n",
               size.chars, size.chars);
}

static void print_array_steps(const Starter *starter, const FeatureSurvey *feature) {
    fputs(STEP "decode_npy", stdout);
    if (feature->array || feature->layout) {
        fputs(feature->array ? ": {array: " : ": {", stdout);
        if (feature->array)
            print_quoted(feature->array);
        if (feature->layout)
            printf("%slayout: %s", feature->array ? ", " : "", feature->layout);
        putchar('}');
    }
    putchar('\n');
    // A mask that cannot follow its image is better left whole than cropped elsewhere.
    bool mask = is_mask(starter, feature);
    if (feature->axis_count > 0 &&
        (!mask || follows_image(starter, feature) || feature->length.low != feature->length.high))
        print_array_crop(starter, feature);
    if (feature->dtype == DTYPE_FLOAT64 || (feature->axis_count > 0 && !mask))
        puts(STEP "cast: float32");
}

static bool has_feature(const Survey *survey, const char *name) {
    for (EACH_FEATURE(feature, survey))
        if (strcmp(name_of(feature), name) == 0 && suits_a_field(feature, survey))
            return true;
    return false;
}

static const char *usual_name(const Starter *starter, const FeatureSurvey *feature) {
    if (feature == starter->image)
        return "image";
    if (is_mask(starter, feature))
        return "mask";
    return strcmp(feature->name, "image/class/label") == 0 || strcmp(feature->name, "cls") == 0 ? "label"
                                                                                                : NULL;
}

// The usual name goes to the first feature that deserves it, unless another is really called so.
static const char *field_name(const Starter *starter, const FeatureSurvey *feature) {
    const char *usual = usual_name(starter, feature);
    for (const FeatureSurvey *other = starter->survey->features; usual && other < feature; other++) {
        const char *taken = suits_a_field(other, starter->survey) ? usual_name(starter, other) : NULL;
        if (taken && strcmp(taken, usual) == 0)
            usual = NULL;
    }
    return usual && !has_feature(starter->survey, usual) ? usual
                                                         : name_of(feature) + strspn(name_of(feature), "_");
}

static void print_field(const Starter *starter, const FeatureSurvey *feature) {
    fputs("      ", stdout);
    print_quoted(field_name(starter, feature));
    fputs(":\n        from: ", stdout);
    print_quoted(feature->name);
    if (is_mask(starter, feature)) {
        fputs("\n        mask_of: ", stdout);
        print_quoted(follows_image(starter, feature) ? field_name(starter, starter->image) : "none");
    }
    putchar('\n');
    if (survey_is_image(feature) || is_array(feature)) {
        puts("        transforms:");
        (is_array(feature) ? print_array_steps : print_image_steps)(starter, feature);
    } else if (feature->dtype == DTYPE_BYTES && feature->integer_count == feature->count) {
        puts("        transforms: [parse_int]");
    } else if (feature->dtype == DTYPE_BYTES) {
        printf("        transforms: [{pad_to: {size: %.0f, truncate: true}}] # the longest seen\n"
               "      record_length: {from: " EXAMPLE_WHOLE_RECORD ", transforms: [size_of]}\n",
               fmax(feature->length.high, 1));
    } else if (feature->dtype == DTYPE_FLOAT64) {
        puts("        transforms: [{cast: float32}]");
    } else if (strcmp(feature->name, "image/class/label") == 0 &&
               in_training(starter, feature)->value.low >= 1) {
        puts("        transforms: [{add: -1}] # these files seem to count classes from 1");
    }
}

bool starter_has_field(const Survey *survey) {
    for (EACH_FEATURE(feature, survey))
        if (suits_a_field(feature, survey))
            return true;
    return false;
}

void starter_print(const Split *split, const Dataset *dataset, const Survey *survey, const Survey *training) {
    Starter starter = {survey, training, naming_is_evaluation(split->name), .image = find_image(survey)};
    int64_t bad = survey->bad_count + (dataset->damaged_count > 0), batch = USUAL_BATCH;
    for (EACH_FEATURE(feature, survey)) {
        if (!suits_a_field(feature, survey))
            continue;
        bad += survey->sample_count - survey->bad_count -
               (survey_is_image(feature) ? feature->image_count
                : is_array(feature)      ? feature->array_count
                                         : feature->count);
        starter.has_mask |= is_mask(&starter, feature);
        if (is_array(feature) && (feature->axis_count == 3 || feature->shape.rank > 4))
            batch = VOLUME_BATCH;
    }
    fputs("  ", stdout);
    print_quoted(split->name);
    fputs(":\n    source:", stdout);
    print_value(split->source, 6);
    printf("\n    batch_size: %" PRId64 "\n", min64(batch, (int64_t)dataset->sample_count));
    if (!starter.is_evaluation)
        puts("    shuffle: true");
    if (bad > 0)
        printf("    on_error: mask # `infeedd check --data` lists the bad samples\n    max_bad: %.2f\n",
               fmin(2.0 * (double)bad / (double)survey->sample_count + 0.01, 1));
    puts("    fields:");
    for (EACH_FEATURE(feature, survey))
        if (suits_a_field(feature, survey))
            print_field(&starter, feature);
}
