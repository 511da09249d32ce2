#include "daemon/commands/inspect/suggest_objects.h"

#include <math.h>
#include <string.h>

#include "daemon/commands/inspect/yaml_print.h"
#include "infeed/inspect/naming.h"

enum { USUAL_SIDE = 640, USUAL_OBJECTS = 100, COCO_POINTS = 17 };

#define COCO_FLIP_PAIRS "[[1, 2], [3, 4], [5, 6], [7, 8], [9, 10], [11, 12], [13, 14], [15, 16]]"

// Only for COCO's points is it known which are left and right.
static bool flips(const ObjectSuggestion *suggestion) {
    const ObjectLists *lists = &suggestion->lists;
    return !suggestion->is_evaluation && (!lists->points.count || lists->points_per_object == COCO_POINTS);
}

void suggest_objects_image_steps(FILE *out, const ObjectSuggestion *suggestion) {
    if (flips(suggestion))
        fputs(STEP "random_flip\n", out);
    fprintf(out, STEP "resize: {longer: %d}\n" STEP "pad_to: {size: %d}\n", USUAL_SIDE, USUAL_SIDE);
}

static bool is_taken(const Survey *survey, const char *name) {
    for (EACH_FEATURE(feature, survey))
        if (strcmp(feature->name, name) == 0)
            return true;
    return false;
}

static const char *choose_name(const ObjectSuggestion *suggestion, const char *usual,
                               const FeatureSurvey *feature) {
    return usual && !is_taken(suggestion->survey, usual) ? usual : feature->name + strspn(feature->name, "_");
}

static void begin_field(FILE *out, const char *name, FeatureStack from, const char *leader) {
    fputs("      ", out);
    yaml_print_quoted(out, name);
    fputs(from.count > 1 ? ":\n        from: [" : ":\n        from: ", out);
    for (int i = 0; i < from.count; i++) {
        fputs(i ? ", " : "", out);
        yaml_print_quoted(out, from.at[i]->name);
    }
    fputs(from.count > 1 ? "]\n        follows: " : "\n        follows: ", out);
    yaml_print_quoted(out, leader);
    fputs("\n        transforms:\n", out);
}

static int64_t list_size(const ObjectSuggestion *suggestion) {
    return round_up(max64(suggestion->most_objects, 1), USUAL_OBJECTS);
}

static void print_padding(FILE *out, const ObjectSuggestion *suggestion, bool is_negative) {
    fprintf(out, STEP "pad_to: {size: %" PRId64 "%s, truncate: true}\n", list_size(suggestion),
            is_negative ? ", value: -1" : "");
}

static void print_boxes(FILE *out, const ObjectSuggestion *suggestion) {
    const ObjectLists *lists = &suggestion->lists;
    fprintf(out, STEP "decode_boxes: {format: %s, unit: %s}%s\n", box_format_names[lists->format],
            coordinate_unit_names[lists->unit],
            lists->is_format_known ? "" : " # a guess; look at `infeedd preview`");
    if (lists->crowds && !suggestion->is_evaluation) {
        fputs(STEP "keep_boxes: {drop_if: ", out);
        yaml_print_quoted(out, lists->crowds->name);
        fputs("}\n", out);
    }
    print_padding(out, suggestion, true);
}

static void print_points(FILE *out, const ObjectSuggestion *suggestion) {
    const ObjectLists *lists = &suggestion->lists;
    fprintf(out, STEP "decode_points: {unit: %s, count: %" PRId64 "%s%s\n",
            coordinate_unit_names[lists->unit], lists->points_per_object,
            lists->points.count == 2 ? ", format: xy" : "",
            flips(suggestion) ? ", flip_pairs: " COCO_FLIP_PAIRS "} # as in COCO" : "}");
    print_padding(out, suggestion, false);
}

static void print_list(FILE *out, const ObjectSuggestion *suggestion, const FeatureSurvey *feature) {
    if (dtype_is_encoded(feature->dtype))
        fprintf(out, STEP "pad_to: {size: [%" PRId64 ", %.0f], truncate: true%s} # the longest seen\n",
                list_size(suggestion), fmax(feature->item_length.high, 1),
                survey_is_text(feature) ? ", text: true" : "");
    else
        print_padding(out, suggestion, dtype_holds(feature->dtype, -1));
    if (feature->dtype == DTYPE_FLOAT64)
        fputs(STEP "cast: float32\n", out);
}

void suggest_objects_fields(FILE *out, const ObjectSuggestion *suggestion, const char *image) {
    const ObjectLists *lists = &suggestion->lists;
    const char *boxes = choose_name(suggestion, "boxes", lists->boxes.at[0]);
    begin_field(out, boxes, lists->boxes, image);
    print_boxes(out, suggestion);
    bool has_label = false;
    for (EACH_FEATURE(feature, suggestion->survey)) {
        // In training, the crowds are gone.
        if (lists->roles[feature - suggestion->survey->features] != LIST_PER_OBJECT ||
            (feature == lists->crowds && !suggestion->is_evaluation))
            continue;
        bool is_class = strcmp(feature->name, "image/object/class/label") == 0 ||
                        (!has_label && text_starts_with(feature->name, "objects") &&
                         naming_is_class(feature->name) && !dtype_is_encoded(feature->dtype));
        has_label |= is_class;
        begin_field(out, choose_name(suggestion, is_class ? "label" : NULL, feature),
                    (FeatureStack){{feature}, 1}, boxes);
        print_list(out, suggestion, feature);
    }
    if (lists->points.count) {
        begin_field(out, choose_name(suggestion, "keypoints", lists->points.at[0]), lists->points, boxes);
        print_points(out, suggestion);
    }
    if (lists->masks) {
        begin_field(out, choose_name(suggestion, "masks", lists->masks), (FeatureStack){{lists->masks}, 1},
                    boxes);
        fputs(STEP "decode_instances\n" STEP "crop_to_boxes: {size: 112, dtype: uint8}\n", out);
        print_padding(out, suggestion, false);
    }
    if (!is_taken(suggestion->survey, "image_info")) {
        fputs("      \"image_info\":\n        from_field: ", out);
        yaml_print_quoted(out, image);
        fputs("\n        transforms: [image_info]\n", out);
    }
}
