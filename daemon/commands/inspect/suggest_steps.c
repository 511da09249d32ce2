#include "daemon/commands/inspect/suggest_steps.h"

#include <math.h>
#include <string.h>

#include "daemon/commands/inspect/yaml_print.h"

enum { USUAL_SIDE = 224, VOLUME_SIDE = 128, MAX_TEXT = 4096, USUAL_FRAMES = 16 };

// Writes the key before the first step, as some fields have none.
typedef struct {
    FILE *out;
    bool has_begun;
} Steps;

static FILE *next(Steps *steps) {
    fputs(steps->has_begun ? STEP : "        transforms:\n" STEP, steps->out);
    steps->has_begun = true;
    return steps->out;
}

// A mask or a box would not turn with its image.
static bool turns_upright(const Suggestion *suggestion, const FeatureSurvey *feature) {
    return feature->turned_count && !suggestion->has_mask &&
           (!suggestion_has_objects(suggestion) || suggestion->objects.lists.is_upright);
}

static DType dtype_of_bands(const FeatureSurvey *feature) {
    DType stored = feature->unlike_count ? DTYPE_FLOAT32 : feature->stored.dtype;
    return stored == DTYPE_INT8 ? DTYPE_INT16 : stored <= DTYPE_INT32 ? stored : DTYPE_FLOAT32;
}

static void print_image_steps(Steps *steps, const Suggestion *suggestion, const FeatureSurvey *feature) {
    bool mask = suggestion_is_mask(suggestion, feature);
    const Interval *axes =
        suggestion_in_training(suggestion, mask && suggestion->image ? suggestion->image : feature)->axes;
    if (mask && survey_holds_values(feature))
        fprintf(next(steps), "decode_mask%s\n", feature->deep_count ? ": uint16" : "");
    else if (survey_has_bands(feature))
        fprintf(next(steps), "decode_bands: {dtype: %s, channels: %d}\n", dtype_name(dtype_of_bands(feature)),
                feature->stored.channels);
    else
        fprintf(next(steps), "decode_image%s\n", turns_upright(suggestion, feature) ? ": {exif: true}" : "");
    if (suggestion_follows_image(suggestion, feature))
        return;
    if (suggestion_has_objects(suggestion) && feature == suggestion->image) {
        suggest_objects_image_steps(steps->out, &suggestion->objects);
    } else {
        fprintf(next(steps), "%s_resized_crop: {size: %.0f%s}\n",
                suggestion->is_evaluation ? "center" : "random",
                fmin(fmin(axes[0].high, axes[1].high), USUAL_SIDE), mask ? ", method: nearest" : "");
        if (!suggestion->is_evaluation)
            fputs("random_flip\n", next(steps));
    }
    if (!mask && survey_has_bands(feature))
        fputs("cast: float32 # the stored values; normalize them with your own mean and std\n", next(steps));
    else if (!mask)
        fputs("normalize: imagenet\n" STEP "cast: bfloat16\n", next(steps));
}

static void print_clip_steps(Steps *steps, const Suggestion *suggestion, const FeatureSurvey *feature) {
    double longest = suggestion_in_training(suggestion, feature)->length.high;
    fprintf(next(steps), "sample_frames: {count: %.0f, stride: %d, start: %s}\n", fmin(longest, USUAL_FRAMES),
            longest >= 2 * USUAL_FRAMES ? 2 : 1, suggestion->is_evaluation ? "center" : "random");
    print_image_steps(steps, suggestion, feature);
}

static void print_array_crop(Steps *steps, const Suggestion *suggestion, const FeatureSurvey *feature) {
    const FeatureSurvey *leader =
        suggestion_has_size_of_image(suggestion, feature) ? suggestion->image : feature;
    const Interval *axes = suggestion_in_training(suggestion, leader)->axes;
    double side = feature->axis_count == 3 ? VOLUME_SIDE : USUAL_SIDE;
    Text size = {0};
    for (int axis = 0; axis < feature->axis_count; axis++)
        text_append(&size, "%s%.0f", axis ? ", " : "", fmin(axes[axis].high, side));
    if (suggestion->is_evaluation)
        fprintf(next(steps), "center_crop: {size: [%s]}\n", size.chars);
    else
        fprintf(next(steps), "pad_to: {size: [%s]}\n" STEP "random_crop: {size: [%s]}\n" STEP "random_flip\n",
                size.chars, size.chars);
}

static void print_array_steps(Steps *steps, const Suggestion *suggestion, const FeatureSurvey *feature) {
    bool is_spatial = suggestion_is_spatial(feature), mask = suggestion_is_mask(suggestion, feature);
    const char *layout = is_spatial ? feature->layout : NULL;
    FILE *out = next(steps);
    fputs(feature->is_tensor ? "decode_tensor" : "decode_npy", out);
    if (feature->array || layout) {
        fputs(feature->array ? ": {array: " : ": {", out);
        if (feature->array)
            yaml_print_quoted(out, feature->array);
        if (layout)
            fprintf(out, "%slayout: %s", feature->array ? ", " : "", layout);
        fputc('}', out);
    }
    fputc('\n', out);
    // A mask that cannot follow its image is better left whole than cropped elsewhere.
    if (is_spatial &&
        (!mask || (!suggestion_has_size_of_image(suggestion, feature) && feature->shape_varies)))
        print_array_crop(steps, suggestion, feature);
    if (feature->dtype == DTYPE_FLOAT64 || (is_spatial && !mask))
        fputs("cast: float32\n", next(steps));
}

static void print_text_steps(Steps *steps, const Suggestion *suggestion, const FeatureSurvey *feature) {
    const FeatureSurvey *trained = suggestion_in_training(suggestion, feature);
    double longest = fmax(trained->item_length.high, 1);
    bool is_cut = longest > MAX_TEXT && suggestion_use(suggestion, feature) == USE_TEXT;
    Text size = {0};
    if (feature->dtype == DTYPE_BYTES_LIST)
        text_append(&size, "[%.0f, ", fmax(trained->string_count.high, 1));
    text_append(&size, "%.0f%s", is_cut ? MAX_TEXT : longest, size.chars[0] ? "]" : "");
    fprintf(next(steps), "pad_to: {size: %s, truncate: true%s} # %s\n", size.chars,
            survey_is_text(feature) ? ", text: true" : "", is_cut ? "this cuts some" : "the longest seen");
    if (survey_is_text(feature) && suggestion_use(suggestion, feature) == USE_TEXT)
        fprintf(steps->out,
                "          # or, for token ids: %stokenize: {tokenizer: NAME_OR_FILE, length: 64}\n",
                feature->dtype == DTYPE_BYTES_LIST ? "random_item, then " : "");
}

static void print_number_steps(Steps *steps, const Suggestion *suggestion, const FeatureSurvey *feature) {
    if (feature->dtype == DTYPE_FLOAT64)
        fputs("cast: float32\n", next(steps));
    else if (strcmp(feature->name, "image/class/label") == 0 &&
             suggestion_in_training(suggestion, feature)->value.low >= 1)
        fputs("add: -1 # these files seem to count classes from 1\n", next(steps));
}

// Left to itself, each split would number only the classes that it has.
static void print_class_index(FILE *out, const ClassNames *classes, bool lists_names) {
    fputs(lists_names || classes->separator ? "class_index:\n" : "class_index\n", out);
    if (classes->separator)
        fprintf(out, "              separator: \"%s\" # a guess\n", classes->separator);
    for (size_t i = 0; lists_names && i < classes->names.count; i++) {
        fputs(i ? ", " : "              classes: [", out);
        yaml_print_quoted(out, classes->names.at[i]);
    }
    fputs(lists_names ? "]\n" : "", out);
}

static void print_class_steps(Steps *steps, const Suggestion *suggestion, const FeatureSurvey *feature) {
    enum { MAX_LISTED = 1000 };
    const ClassNames *classes = &suggestion->classes[feature - suggestion->survey->features];
    bool is_list = suggestion_use(suggestion, feature) == USE_CLASS_LIST;
    if (classes->are_numbers && !is_list)
        fputs("parse_int\n", next(steps));
    else if (!classes->are_numbers || feature->dtype == DTYPE_BYTES_LIST)
        print_class_index(next(steps), classes,
                          suggestion->all->count > 1 && classes->names.count > 0 &&
                              classes->names.count <= MAX_LISTED);
    if (is_list)
        fprintf(next(steps), "multi_hot: %" PRId64 "\n", classes->depth);
}

// The type is always given, as the first samples need not show it.
static void print_member(Steps *steps, const FeatureSurvey *feature) {
    fputs("parse_json: {path: ", next(steps));
    yaml_print_quoted(steps->out, feature->member);
    fprintf(steps->out, ", type: %s}\n",
            dtype_is_encoded(feature->dtype) ? "text" : dtype_name(feature->dtype));
}

void suggest_steps_print(FILE *out, const Suggestion *suggestion, const FeatureSurvey *feature) {
    Steps steps = {out};
    FeatureUse use = suggestion_use(suggestion, feature);
    if (feature->member)
        print_member(&steps, feature);
    if (feature->is_tensor && use != USE_ARRAY)
        fputs("decode_tensor\n", next(&steps));
    if (use == USE_IMAGE)
        print_image_steps(&steps, suggestion, feature);
    else if (use == USE_CLIP)
        print_clip_steps(&steps, suggestion, feature);
    else if (use == USE_ARRAY)
        print_array_steps(&steps, suggestion, feature);
    else if (use == USE_TEXT || use == USE_RECORD)
        print_text_steps(&steps, suggestion, feature);
    else if (use == USE_INTEGER_TEXT)
        fputs("parse_int\n", next(&steps));
    else if (use == USE_CLASS_NAME || use == USE_CLASS_LIST)
        print_class_steps(&steps, suggestion, feature);
    else
        print_number_steps(&steps, suggestion, feature);
}
