#include "daemon/commands/inspect/suggestion.h"

#include <string.h>

#include "infeed/formats/example.h"
#include "infeed/formats/formats.h"
#include "infeed/inspect/naming.h"
#include "infeed/pipeline/field.h"

// Serialized tensors of one shape are mostly latents or embeddings, which a crop would spoil.
bool suggestion_is_spatial(const FeatureSurvey *feature) {
    return survey_is_image(feature) || (survey_is_array(feature) && feature->axis_count > 0 &&
                                        (!feature->is_tensor || feature->shape_varies));
}

static bool has_same_size(const FeatureSurvey *a, const FeatureSurvey *b) {
    bool same = a->axis_count == b->axis_count && survey_is_array(a) == survey_is_array(b);
    for (int axis = 0; same && axis < a->axis_count; axis++)
        same = a->axes[axis].low == b->axes[axis].low && a->axes[axis].high == b->axes[axis].high;
    return same;
}

// By its name, or by being a palette or grey image as large as the photo beside it.
bool suggestion_is_mask(const Suggestion *suggestion, const FeatureSurvey *feature) {
    const FeatureSurvey *image = suggestion->image;
    return suggestion_is_spatial(feature) && feature != image &&
           (naming_is_mask(feature->title) ||
            (image && survey_holds_values(feature) && !dtype_is_float(feature->stored.dtype) &&
             !survey_holds_values(image) && has_same_size(feature, image)));
}

bool suggestion_has_size_of_image(const Suggestion *suggestion, const FeatureSurvey *feature) {
    return suggestion->image && has_same_size(feature, suggestion->image);
}

bool suggestion_follows_image(const Suggestion *suggestion, const FeatureSurvey *feature) {
    return suggestion_is_mask(suggestion, feature) && suggestion_has_size_of_image(suggestion, feature);
}

// One split may have jpg;png where another has only png.
static bool share_a_name(const char *ours, const char *theirs) {
    for (const char *a = ours; *a; a += strcspn(a, ";"), a += *a == ';')
        for (const char *b = theirs; *b; b += strcspn(b, ";"), b += *b == ';')
            if (strcspn(a, ";") == strcspn(b, ";") && strncmp(a, b, strcspn(a, ";")) == 0)
                return true;
    return false;
}

const FeatureSurvey *suggestion_in_training(const Suggestion *suggestion, const FeatureSurvey *feature) {
    for (EACH_FEATURE(other, suggestion->all->training))
        if ((survey_is_image(feature) ? share_a_name(other->title, feature->title)
                                      : strcmp(other->title, feature->title) == 0) &&
            other->axis_count == feature->axis_count)
            return other;
    return feature;
}

bool suggestion_is_path_column(const Suggestion *suggestion, const FeatureSurvey *feature) {
    const char *column = suggestion->split->path_column;
    return column && strcmp(feature->name, column) == 0 && !survey_is_image(feature);
}

static bool is_in_most(const FeatureSurvey *feature, const Survey *survey) {
    return feature->count * 2 > survey->sample_count;
}

static const FeatureSurvey *find_image(const Survey *survey) {
    const FeatureSurvey *best = NULL;
    for (EACH_FEATURE(feature, survey))
        if (is_in_most(feature, survey) && suggestion_is_spatial(feature) &&
            !naming_is_mask(feature->title) &&
            (!best || strcmp(feature->title, "image") == 0 ||
             (survey_holds_values(best) && !survey_holds_values(feature) &&
              strcmp(best->title, "image") != 0)))
            best = feature;
    return best;
}

// By its name, or by being sentences.
static bool is_caption(const FeatureSurvey *feature) {
    return survey_is_text(feature) && !naming_mentions_class(feature->title) &&
           (naming_is_caption(feature->title) ||
            (feature->sentence_item_count * 2 > feature->total && !naming_is_identifier(feature->title)));
}

static FeatureUse use_of_strings(const FeatureSurvey *feature) {
    if (feature->dtype == DTYPE_BYTES_LIST)
        return survey_holds_texts(feature) && (shape_is_list(&feature->shape) || feature->length.low > 0)
                   ? USE_TEXT
                   : USE_NONE;
    if (strcmp(feature->title, EXAMPLE_WHOLE_RECORD) == 0)
        return USE_RECORD;
    if (feature->integer_count == feature->count)
        return strcmp(naming_last_part(feature->title), "key") != 0 ? USE_INTEGER_TEXT : USE_NONE;
    return is_caption(feature) ? USE_TEXT : USE_NONE;
}

static FeatureUse use_of_numbers(const Suggestion *suggestion, const FeatureSurvey *feature) {
    const Source *source = suggestion->source;
    // Images without class folders all have the label 0, which would be taken for a class.
    if (strcmp(source->format, format_image_folder.name) == 0 && source->classes.count < 2)
        return USE_NONE;
    if (feature->shape_varies || feature->length.low == 0)
        return USE_NONE;
    if (shape_is_list(&feature->shape) && feature->member)
        return USE_NONE;
    return survey_is_array(feature) ? USE_ARRAY : USE_NUMBERS;
}

// In a table, any text may be a class: Kaggle's are called breed, species or diagnosis.
static bool may_be_class(const Suggestion *suggestion, const FeatureSurvey *feature) {
    const char *path_column = suggestion->split->path_column;
    // Finding classes reads every sample, which is quick only where a column lies apart from the images.
    if (!suggestion->source->has_columns || feature->member || feature->is_tensor || feature->array_count > 0)
        return false;
    if (!dtype_is_encoded(feature->dtype))
        return shape_is_list(&feature->shape) && feature->shape.rank == 1 && feature->shape_varies &&
               !dtype_is_float(feature->dtype) && feature->dtype != DTYPE_BOOL && feature->value.low >= 0 &&
               naming_is_class(feature->name) && !strchr(feature->name, '.');
    return survey_is_text(feature) && !(feature->dtype == DTYPE_BYTES_LIST && strchr(feature->name, '.')) &&
           (naming_mentions_class(feature->name) ||
            (path_column && !naming_is_caption(feature->name) && strcasecmp(feature->name, "split") != 0));
}

static FeatureUse use_as_class(Suggestion *suggestion, const FeatureSurvey *feature) {
    enum { IMAGE_PATH_AND_LABEL = 3 };
    const AllSplits *all = suggestion->all;
    ClassNames *classes = &suggestion->classes[feature - suggestion->survey->features];
    bool is_named = naming_mentions_class(feature->name), is_list = shape_is_list(&feature->shape);
    if (!dtype_is_encoded(feature->dtype) &&
        feature->value.high < (double)suggestion->source->classes.count) {
        *classes = (ClassNames){.are_numbers = true, .depth = (int64_t)suggestion->source->classes.count};
        return USE_CLASS_LIST;
    }
    if (all->are_sampled)
        return is_list ? USE_NONE : USE_CLASS_NAME;
    const Source **sources = arena_alloc(all->arena, all->count, sizeof(Source *));
    size_t count = 0;
    for (size_t i = 0; i < all->count; i++)
        if (all->sources[i]->has_columns)
            sources[count++] = all->sources[i];
    *classes = class_names_collect(sources, count, feature, all->arena);
    // Sentences and ids are all different, unless there are too few rows to tell. One class is always 0.
    bool repeats = classes->names.count * 2 <= classes->row_count,
         is_only_one = suggestion->survey->feature_count <= IMAGE_PATH_AND_LABEL;
    if (classes->names.count < 2 || (!is_named && is_caption(feature) && !classes->are_numbers) ||
        !(is_named || repeats || (is_only_one && !naming_is_identifier(feature->name))))
        return USE_NONE;
    return is_list || classes->separator ? USE_CLASS_LIST : USE_CLASS_NAME;
}

// Features that most samples lack, that vary in length or that are other bytes need the user's decision.
static FeatureUse use_of(Suggestion *suggestion, const FeatureSurvey *feature) {
    const Survey *survey = suggestion->survey;
    ListRole role = suggestion->objects.lists.roles[feature - survey->features];
    if (role)
        return role == LIST_UNUSED ? USE_NONE : USE_OBJECTS;
    if (!is_in_most(feature, survey) || feature->is_opaque_list ||
        suggestion_is_path_column(suggestion, feature))
        return USE_NONE;
    if (suggestion_is_spatial(feature))
        return survey_is_image(feature) ? USE_IMAGE : USE_ARRAY;
    // Beside a photo, a list of images is more likely its masks or its parts.
    if (survey_is_video(feature) && !suggestion->image && !naming_is_mask(feature->title))
        return USE_CLIP;
    // A sample that lacks a field's feature is bad, and a side note is not worth losing it for.
    if (feature->count < survey->sample_count - survey->bad_count && !survey_is_array(feature) &&
        !naming_is_class(feature->title) && !naming_is_caption(feature->title))
        return USE_NONE;
    FeatureUse as_class = may_be_class(suggestion, feature) ? use_as_class(suggestion, feature) : USE_NONE;
    if (as_class != USE_NONE)
        return as_class;
    return dtype_is_encoded(feature->dtype) ? use_of_strings(feature) : use_of_numbers(suggestion, feature);
}

// Leaves room for the fields that have no feature of their own.
static void keep_within_max_fields(Suggestion *suggestion) {
    enum { ADDED_FIELDS = 2 };
    int count = ADDED_FIELDS;
    for (int i = 0; i < SURVEY_FEATURES; i++)
        count += suggestion->uses[i] != USE_NONE;
    for (int i = SURVEY_FEATURES - 1; i >= 0 && count > MAX_FIELDS; i--) {
        if (suggestion->uses[i] > USE_ARRAY && suggestion->uses[i] != USE_OBJECTS) {
            suggestion->uses[i] = USE_NONE;
            count--;
        }
    }
}

Suggestion suggestion_make(const Split *split, const Source *source, const Survey *survey,
                           const AllSplits *all) {
    const Survey *training = all->training;
    Suggestion suggestion = {
        split, source, survey, all, naming_is_evaluation(split->name), .image = find_image(survey)};
    ObjectLists lists = object_lists_find(survey, source, suggestion.image);
    int64_t most_objects = object_lists_find(training, source, find_image(training)).most_objects;
    suggestion.objects = (ObjectSuggestion){survey, lists, most_objects ? most_objects : lists.most_objects,
                                            suggestion.is_evaluation};
    for (EACH_FEATURE(feature, survey)) {
        suggestion.uses[feature - survey->features] = use_of(&suggestion, feature);
        suggestion.has_mask |=
            suggestion_has_plain_field(&suggestion, feature) && suggestion_is_mask(&suggestion, feature);
    }
    keep_within_max_fields(&suggestion);
    return suggestion;
}

bool suggestion_has_field(const Suggestion *suggestion) {
    for (EACH_FEATURE(feature, suggestion->survey))
        if (suggestion_use(suggestion, feature) != USE_NONE)
            return true;
    return false;
}
