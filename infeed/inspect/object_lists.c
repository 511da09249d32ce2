#include "infeed/inspect/object_lists.h"

#include <string.h>

#include "infeed/inspect/naming.h"

// A fraction may pass the edge a little, while no dataset in pixels stays this small.
#define LARGEST_FRACTION 2

static bool is_named(const FeatureSurvey *feature, const char *const *names) {
    for (; *names; names++)
        if (strcasecmp(naming_last_part(feature->name), *names) == 0)
            return true;
    return false;
}

#define IS_NAMED(feature, ...) is_named(feature, (const char *const[]){__VA_ARGS__, NULL})

static bool has_numbers(const FeatureSurvey *feature) {
    return !dtype_is_encoded(feature->dtype) && feature->array_count == 0 && !feature->member &&
           feature->shape.rank > 0 && feature->total > 0;
}

// The feature in the same folder as `sibling` that has this name and as many numbers in every sample.
static const FeatureSurvey *find_beside(const Survey *survey, const FeatureSurvey *sibling,
                                        const char *name) {
    size_t folder = naming_last_part(sibling->name) - sibling->name;
    for (EACH_FEATURE(feature, survey))
        if (has_numbers(feature) && strncmp(feature->name, sibling->name, folder) == 0 &&
            strcmp(feature->name + folder, name) == 0 && feature->lengths_hash == sibling->lengths_hash)
            return feature;
    return NULL;
}

static FeatureStack find_boxes(const Survey *survey) {
    for (EACH_FEATURE(feature, survey)) {
        if (!has_numbers(feature))
            continue;
        FeatureStack sides = {{feature, find_beside(survey, feature, "xmin"),
                               find_beside(survey, feature, "ymax"), find_beside(survey, feature, "xmax")},
                              BOX_NUMBERS};
        if (IS_NAMED(feature, "ymin") && sides.at[1] && sides.at[2] && sides.at[3])
            return sides;
        if (IS_NAMED(feature, "bbox", "bboxes", "box", "boxes") && feature->total % BOX_NUMBERS == 0)
            return (FeatureStack){{feature}, 1};
    }
    return (FeatureStack){0};
}

// How many elements the feature has for each box, or 0 unless that is so in every sample.
static int64_t count_per_object(const FeatureSurvey *feature, const FeatureStack *boxes) {
    const FeatureSurvey *first = boxes->at[0];
    uint64_t per_box = BOX_NUMBERS / boxes->count, each = feature->total * per_box / first->total;
    return feature->lengths_hash * per_box == first->lengths_hash * each ? (int64_t)each : 0;
}

// If every image has one object, only its name tells a list from a feature of the whole image.
static bool may_be_list(const FeatureSurvey *feature, const FeatureStack *boxes, const Survey *survey,
                        const Source *source) {
    const FeatureSurvey *first = boxes->at[0];
    if (!source->has_lists)
        return shape_is_list(&feature->shape);
    const char *word = strcasestr(first->name, "box");
    size_t folder = (word ? word : basename(first->name)) - first->name;
    while (folder > 0 && first->name[folder - 1] != '/')
        folder--;
    if (first->length.low != first->length.high || first->count < survey->sample_count - survey->bad_count)
        return true;
    return folder > 0 ? strncmp(feature->name, first->name, folder) == 0
                      : feature->total > feature->count || IS_NAMED(feature, "label", "labels");
}

static void choose_format(ObjectLists *lists, const Source *source) {
    const FeatureSurvey *first = lists->boxes.at[0];
    lists->unit = UNIT_FRACTION;
    for (int i = 0; i < lists->boxes.count; i++)
        if (lists->boxes.at[i]->value.high > LARGEST_FRACTION)
            lists->unit = UNIT_PIXELS;
    // Four lists are stacked in this order, and it is TensorFlow Datasets' too.
    lists->is_format_known = lists->boxes.count > 1 || strcmp(source->format, "tfds") == 0;
    if (lists->is_format_known || (source->has_lists && lists->unit == UNIT_FRACTION && !first->has_sizes))
        lists->format = BOX_YXYX;
    else
        lists->format = !first->has_sizes ? BOX_XYXY : lists->unit == UNIT_PIXELS ? BOX_XYWH : BOX_CXCYWH;
    if (source->boxes) {
        lists->format = source->boxes->format;
        lists->unit = source->boxes->unit;
        lists->is_upright = source->boxes->is_upright;
        lists->is_format_known = true;
    }
}

static void find_points(ObjectLists *lists, const Survey *survey, const FeatureSurvey *feature,
                        int64_t each) {
    const FeatureSurvey *y = find_beside(survey, feature, "y"),
                        *visibility = find_beside(survey, feature, "visibility");
    if (IS_NAMED(feature, "x") && y && strcasestr(feature->name, "keypoint")) {
        lists->points = (FeatureStack){{feature, y, visibility}, visibility ? KEYPOINT_NUMBERS : 2};
        lists->points_per_object = each;
    } else if (IS_NAMED(feature, "keypoints", "points") && each % KEYPOINT_NUMBERS == 0) {
        lists->points = (FeatureStack){{feature}, 1};
        lists->points_per_object = each / KEYPOINT_NUMBERS;
    }
}

static ListRole choose_role(ObjectLists *lists, const Survey *survey, const FeatureSurvey *feature) {
    int64_t each = count_per_object(feature, &lists->boxes);
    if (each == 0)
        return LIST_NONE;
    if (!dtype_is_encoded(feature->dtype)) {
        if (!lists->points.count)
            find_points(lists, survey, feature, each);
        if (each == 1 && IS_NAMED(feature, "iscrowd", "is_crowd"))
            lists->crowds = feature;
        return each == 1 ? LIST_PER_OBJECT : LIST_UNUSED;
    }
    // "[]" is a mask that is not there.
    bool are_masks = feature->image_item_count == feature->total ||
                     (feature->json_item_count == feature->total && feature->item_length.high > 2);
    if (each == 1 && are_masks && !lists->masks) {
        lists->masks = feature;
        return LIST_MASKS;
    }
    return each == 1 && survey_holds_texts(feature) ? LIST_PER_OBJECT : LIST_UNUSED;
}

static bool has_class_of_image(const Survey *survey, const ObjectLists *lists) {
    for (EACH_FEATURE(feature, survey))
        if (!lists->roles[feature - survey->features] && !shape_is_list(&feature->shape) &&
            feature->count * 2 > survey->sample_count && feature->length.low == 1 &&
            feature->length.high == 1 &&
            (strcmp(feature->name, "image/class/label") == 0 || strcmp(feature->name, "label") == 0))
            return true;
    return false;
}

ObjectLists object_lists_find(const Survey *survey, const Source *source, const FeatureSurvey *image) {
    ObjectLists lists = {0};
    if (image && survey_is_image(image))
        lists.boxes = find_boxes(survey);
    if (!lists.boxes.count)
        return lists;
    choose_format(&lists, source);
    lists.most_objects = (int64_t)lists.boxes.at[0]->length.high * lists.boxes.count / BOX_NUMBERS;
    for (EACH_FEATURE(feature, survey))
        if (feature != image && feature->array_count == 0 && !feature->member && !feature->is_tensor &&
            may_be_list(feature, &lists.boxes, survey, source))
            lists.roles[feature - survey->features] = choose_role(&lists, survey, feature);
    for (int i = 0; i < lists.points.count; i++)
        lists.roles[lists.points.at[i] - survey->features] = LIST_POINTS;
    for (int i = 0; i < lists.boxes.count; i++)
        lists.roles[lists.boxes.at[i] - survey->features] = LIST_BOXES;
    if (!has_class_of_image(survey, &lists))
        return lists;
    ObjectLists unused = {0};
    for (int i = 0; i < survey->feature_count; i++)
        unused.roles[i] = lists.roles[i] ? LIST_UNUSED : LIST_NONE;
    return unused;
}
