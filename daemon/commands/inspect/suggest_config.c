#include "daemon/commands/inspect/suggest_config.h"

#include <math.h>
#include <string.h>

#include "daemon/commands/inspect/suggest_steps.h"
#include "daemon/commands/inspect/yaml_print.h"
#include "infeed/formats/example.h"
#include "infeed/inspect/naming.h"

enum { USUAL_BATCH = 128, OBJECTS_BATCH = 16, CLIP_BATCH = 8, VOLUME_BATCH = 2 };

static bool is_only_class(const Suggestion *suggestion, const FeatureSurvey *feature) {
    for (EACH_FEATURE(other, suggestion->survey)) {
        FeatureUse use = suggestion_use(suggestion, other);
        if (other != feature &&
            (use == USE_CLASS_NAME || use == USE_CLASS_LIST || (use && naming_is_class(other->title))))
            return false;
    }
    return true;
}

static const char *usual_name(const Suggestion *suggestion, const FeatureSurvey *feature) {
    static const char *const labels[] = {"image/class/label", "clip/label/index", "cls", "json.label"};
    if (feature == suggestion->image)
        return "image";
    if (suggestion_use(suggestion, feature) == USE_CLIP)
        return "video";
    if (suggestion_is_mask(suggestion, feature))
        return "mask";
    if (strcmp(feature->title, "txt") == 0 && suggestion_use(suggestion, feature) == USE_TEXT)
        return "caption";
    if (suggestion_use(suggestion, feature) == USE_CLASS_NAME ||
        suggestion_use(suggestion, feature) == USE_CLASS_LIST)
        return is_only_class(suggestion, feature) ? "label" : NULL;
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        if (strcmp(feature->title, labels[i]) == 0)
            return "label";
    return NULL;
}

// The usual name goes to the first feature that deserves it, unless another is really called so.
static const char *field_name(const Suggestion *suggestion, const FeatureSurvey *feature) {
    const char *usual = usual_name(suggestion, feature);
    for (EACH_FEATURE(other, suggestion->survey)) {
        if (!usual || suggestion_use(suggestion, other) == USE_NONE)
            continue;
        const char *taken = other < feature ? usual_name(suggestion, other) : NULL;
        if (strcmp(other->title, usual) == 0 || (taken && strcmp(taken, usual) == 0))
            usual = NULL;
    }
    return usual ? usual : feature->title + strspn(feature->title, "_");
}

static void print_key(FILE *out, const char *key, const char *value) {
    fprintf(out, "        %s: ", key);
    yaml_print_quoted(out, value);
    fputc('\n', out);
}

static void print_field(FILE *out, const Suggestion *suggestion, const FeatureSurvey *feature) {
    FeatureUse use = suggestion_use(suggestion, feature);
    bool follows = suggestion_follows_image(suggestion, feature);
    fputs("      ", out);
    yaml_print_quoted(out, field_name(suggestion, feature));
    fputs(":\n", out);
    print_key(out, "from", feature->name);
    if (follows)
        print_key(out, "follows", field_name(suggestion, suggestion->image));
    // Without this, a mask in colours would be resized as a photo is.
    if (follows && use == USE_IMAGE && !survey_holds_values(feature))
        print_key(out, "mask_of", field_name(suggestion, suggestion->image));
    else if (suggestion_is_mask(suggestion, feature) && !follows)
        fputs("        mask_of: none\n", out);
    if (use == USE_NUMBERS && shape_is_list(&feature->shape)) {
        for (int axis = 0; axis < feature->shape.rank; axis++)
            fprintf(out, "%s%" PRId64, axis ? ", " : "        shape: [", feature->shape.sizes[axis]);
        fputs("]\n", out);
    }
    if (use == USE_NUMBERS && naming_is_class(feature->title) && feature->value.high == -1)
        fputs("        # always -1, so this split has no labels\n", out);
    suggest_steps_print(out, suggestion, feature);
    if (use == USE_RECORD)
        fputs("      record_length: {from: " EXAMPLE_WHOLE_RECORD ", transforms: [size_of]}\n", out);
}

// A JSON text's members are named in its place.
static void print_unused(FILE *out, const Suggestion *suggestion) {
    const Survey *survey = suggestion->survey;
    for (EACH_FEATURE(feature, survey)) {
        if (suggestion_use(suggestion, feature) == USE_NONE && !feature->has_members &&
            !suggestion_is_path_column(suggestion, feature))
            fprintf(out, "      # not used: %s\n", yaml_print_ascii(feature->title).chars);
    }
    for (size_t i = 0; i < survey->unexamined.count; i++)
        fprintf(out, "      # not used: %s\n", yaml_print_ascii(survey->unexamined.at[i]).chars);
    if (survey->has_unnamed)
        fputs("      # not used: more features, which are too many or too deep to name\n", out);
}

static int64_t batch_size(const Suggestion *suggestion) {
    int64_t batch = suggestion_has_objects(suggestion) ? OBJECTS_BATCH : USUAL_BATCH;
    for (EACH_FEATURE(feature, suggestion->survey))
        if (suggestion_use(suggestion, feature) == USE_ARRAY &&
            ((feature->axis_count == 3 && suggestion_is_spatial(feature)) || feature->shape.rank > 4))
            batch = VOLUME_BATCH;
        else if (suggestion_use(suggestion, feature) == USE_CLIP)
            batch = min64(batch, CLIP_BATCH);
    return min64(batch, (int64_t)suggestion->source->sample_count);
}

// At least so many, where images of several kinds are mixed.
static int64_t count_decodable(const Suggestion *suggestion, const FeatureSurvey *feature) {
    if (suggestion_is_mask(suggestion, feature) && survey_holds_values(feature))
        return feature->image_count - feature->paged_count;
    return survey_has_bands(feature) ? feature->deep_count - feature->unlike_count - feature->paged_count
                                     : feature->image_count - feature->colorless_count;
}

static int64_t count_bad(const Suggestion *suggestion) {
    const Survey *survey = suggestion->survey;
    int64_t bad = survey->bad_count + (suggestion->source->damaged_count > 0);
    for (EACH_FEATURE(feature, survey))
        if (suggestion_has_plain_field(suggestion, feature))
            bad += survey->sample_count - survey->bad_count +
                   (survey_is_video(feature) ? feature->total - feature->image_item_count : 0) -
                   (survey_is_image(feature)   ? count_decodable(suggestion, feature)
                    : survey_is_array(feature) ? feature->array_count
                                               : feature->count);
    return bad;
}

void suggest_config_print(FILE *out, const Split *split, const Suggestion *suggestion) {
    int64_t bad = count_bad(suggestion);
    fputs("  ", out);
    yaml_print_quoted(out, split->name);
    fputs(":\n    source:", out);
    yaml_print_value(out, split->source, 6);
    fprintf(out, "\n    batch_size: %" PRId64 "\n", batch_size(suggestion));
    if (!suggestion->is_evaluation)
        fputs("    shuffle: true\n    epochs: forever\n", out);
    if (bad > 0)
        fprintf(out, "    on_error: mask # `infeedd check --data` lists the bad samples\n    max_bad: %.2f\n",
                fmin(2.0 * (double)bad / (double)suggestion->survey->sample_count + 0.01, 1));
    fputs("    fields:\n", out);
    for (EACH_FEATURE(feature, suggestion->survey))
        if (suggestion_has_plain_field(suggestion, feature))
            print_field(out, suggestion, feature);
    if (suggestion_has_objects(suggestion))
        suggest_objects_fields(out, &suggestion->objects, field_name(suggestion, suggestion->image));
    print_unused(out, suggestion);
}
