#include "infeed/inspect/survey.h"

#include <string.h>

#include "infeed/inspect/image_members.h"
#include "infeed/inspect/json_members.h"
#include "infeed/inspect/naming.h"
#include "transforms/codecs/json_path.h"
#include "transforms/codecs/npy.h"
#include "transforms/codecs/npz.h"
#include "transforms/codecs/tensor_proto.h"
#include "transforms/sample/array.h"

// Fewer samples are read where they are as large as volumes.
#define SURVEY_BYTES GIB
enum { MIN_SAMPLES = 8, MAX_NAMES = 1000 };

// The rest of the room stays for the features that come after a JSON text.
enum { MAX_MEMBERS = SURVEY_FEATURES / 2 };

typedef struct {
    Survey *survey;
    Arena *arena;
    Scratch *scratch;
    int member_count;
    ImageMembers images;
} Surveying;

static void note_unexamined(const Surveying *surveying, const char *title) {
    Paths *names = &surveying->survey->unexamined;
    if (names->count > 0 && paths_contain(names, title))
        return;
    if (names->count == MAX_NAMES) {
        surveying->survey->has_unnamed = true;
        return;
    }
    *ARENA_PUSH(surveying->arena, names->at, names->count) = arena_strdup(surveying->arena, title);
    paths_sort(names);
}

// NULL if there is no room.
static FeatureSurvey *entry_for(Surveying *surveying, const char *name, const char *array,
                                const char *member) {
    Survey *survey = surveying->survey;
    for (FeatureSurvey *feature = survey->features; feature < survey->features + survey->feature_count;
         feature++)
        if (strcmp(feature->name, name) == 0 && text_equal(feature->member, member) &&
            (!array || text_equal(feature->array, array)))
            return feature;
    Text title = {0};
    text_append(&title, "%s%s%s", array ? array : name, member ? "." : "", member ? member : "");
    if (survey->feature_count == SURVEY_FEATURES || (member && surveying->member_count == MAX_MEMBERS)) {
        note_unexamined(surveying, title.chars);
        return NULL;
    }
    surveying->member_count += member != NULL;
    Interval none = INTERVAL_EMPTY;
    FeatureSurvey *feature = &survey->features[survey->feature_count++];
    *feature = (FeatureSurvey){arena_strdup(surveying->arena, name),
                               array ? arena_strdup(surveying->arena, array) : NULL,
                               member ? arena_strdup(surveying->arena, member) : NULL,
                               arena_strdup(surveying->arena, title.chars),
                               .length = none,
                               .value = none,
                               .axes = {none, none, none},
                               .string_count = none,
                               .item_length = none};
    return feature;
}

static void note_array(const Surveying *surveying, FeatureSurvey *feature, const Sample *sample) {
    if (feature && survey_feature_takes(feature, sample) && feature->dtype == sample->dtype &&
        feature->shape.rank == sample->shape.rank) {
        survey_feature_note(feature, sample, surveying->survey->read_count);
        survey_feature_note_axes(feature, &sample->shape);
    }
}

// This and the next two return whether the bytes are of their kind.
static bool note_npy(Surveying *surveying, const char *name, const char *array, Bytes bytes) {
    Error ignored;
    Sample sample;
    if ((bytes_start_with(bytes, NPZ_MAGIC) &&
         !npz_extract(bytes, array, &bytes, surveying->scratch, &ignored)) ||
        !sample_from_npy(bytes, NULL, &sample, &ignored))
        return false;
    note_array(surveying, entry_for(surveying, name, array, NULL), &sample);
    return true;
}

static bool note_numpy_file(Surveying *surveying, const char *name, Bytes bytes) {
    const char *arrays[SURVEY_FEATURES];
    int count =
        bytes_start_with(bytes, NPZ_MAGIC) ? npz_list(bytes, arrays, SURVEY_FEATURES, surveying->arena) : 0;
    if (count == 1 || bytes_start_with(bytes, NPY_MAGIC))
        return note_npy(surveying, name, NULL, bytes);
    bool any = false;
    for (int i = 0; i < count; i++)
        any |= note_npy(surveying, name, arrays[i], bytes);
    return any;
}

static bool note_tensor(Surveying *surveying, const char *name, Bytes bytes) {
    Error ignored;
    TensorProto tensor;
    const void *elements;
    // TensorFlow writes the type first, which spares other bytes the parsing.
    if (!bytes_start_with(bytes, "\x08") || !tensor_proto_read(&tensor, bytes, &ignored) ||
        (tensor.dtype == DTYPE_BYTES_LIST && tensor.shape.rank > 1) ||
        !(elements = tensor_proto_elements(&tensor, surveying->scratch, &ignored)))
        return false;
    FeatureSurvey *feature = entry_for(surveying, name, NULL, NULL);
    if (!feature || (feature->count > 0 && !feature->is_tensor))
        return false;
    feature->is_tensor = true;
    Sample sample = tensor.dtype != DTYPE_BYTES_LIST ? sample_dense(tensor.dtype, &tensor.shape, elements)
                    : tensor.shape.rank              ? sample_from_list(elements, tensor.shape.sizes[0])
                                                     : sample_from_bytes(*(const Bytes *)elements);
    if (!dtype_is_encoded(sample.dtype))
        note_array(surveying, feature, &sample);
    else if (survey_feature_takes(feature, &sample))
        survey_feature_note(feature, &sample, surveying->survey->read_count);
    return true;
}

// Each list would take another pass over the text, so only captions get one.
static void note_member_list(const Surveying *surveying, FeatureSurvey *feature, Bytes json) {
    JsonValues found;
    if (naming_is_caption(feature->member) &&
        json_path_find(json, feature->member, &found, surveying->scratch, &(Error){0}) &&
        found.kind == WALK_TEXT && found.shape.rank == 1) {
        Sample texts = sample_from_list(found.values, found.shape.sizes[0]);
        if (survey_feature_takes(feature, &texts))
            survey_feature_note(feature, &texts, surveying->survey->read_count);
    } else {
        feature->is_opaque_list = true;
        feature->count++;
    }
}

static void note_member(const Surveying *surveying, FeatureSurvey *feature, const JsonMember *member) {
    int64_t whole = 0;
    double real = 0;
    bool is_whole = text_to_int(member->text, &whole), truth = whole != 0;
    if (member->kind == WALK_NUMBER && !text_to_number(member->text, &real))
        return;
    // JSON has one type of number.
    if (member->kind == WALK_NUMBER && !is_whole && feature->dtype == DTYPE_INT64)
        feature->dtype = DTYPE_FLOAT32;
    Sample sample = member->kind == WALK_TEXT   ? sample_from_bytes(member->text)
                    : member->kind == WALK_BOOL ? sample_dense(DTYPE_BOOL, &(Shape){0}, &truth)
                    : is_whole && feature->dtype != DTYPE_FLOAT32
                        ? sample_dense(DTYPE_INT64, &(Shape){0}, &whole)
                        : sample_dense(DTYPE_FLOAT32, &(Shape){0}, NULL);
    float narrow = (float)real;
    sample.data = sample.dtype == DTYPE_FLOAT32 ? (const uint8_t *)&narrow : sample.data;
    if (survey_feature_takes(feature, &sample) && feature->dtype == sample.dtype)
        survey_feature_note(feature, &sample, surveying->survey->read_count);
}

static void note_members(Surveying *surveying, FeatureSurvey *whole, Bytes json) {
    JsonMembers members = json_members_find(json, surveying->scratch);
    whole->has_members |= members.count > 0;
    surveying->survey->has_unnamed |= members.has_more;
    for (const JsonMember *member = members.at; member < members.at + members.count; member++) {
        FeatureSurvey *feature = entry_for(surveying, whole->name, NULL, member->path.chars);
        JsonValues found;
        Error error;
        if (!feature || feature->failure)
            continue;
        if (member->is_list)
            note_member_list(surveying, feature, json);
        // No path leads to some keys, such as an empty one.
        else if (feature->count == 0 &&
                 !json_path_find(json, feature->member, &found, surveying->scratch, &error))
            feature->failure = arena_strdup(surveying->arena, error.message);
        else
            note_member(surveying, feature, member);
    }
}

static void note_feature(Surveying *surveying, const char *name, const Sample *sample) {
    bool is_bytes = sample->dtype == DTYPE_BYTES;
    if (is_bytes && (note_numpy_file(surveying, name, sample_bytes(sample)) ||
                     note_tensor(surveying, name, sample_bytes(sample))))
        return;
    FeatureSurvey *feature = entry_for(surveying, name, NULL, NULL);
    if (!feature || feature->is_tensor || !survey_feature_takes(feature, sample))
        return;
    survey_feature_note(feature, sample, surveying->survey->read_count);
    if (feature->dtype == DTYPE_BYTES)
        note_members(surveying, feature, sample_bytes(sample));
}

// A Hugging Face image may have a path in place of its bytes.
static bool is_read_by_path(const Source *source, const Record *record, const char *name, Scratch *scratch) {
    Text bytes = {0};
    Sample sample;
    const char *dot = strrchr(name, '.');
    if (!dot || strcmp(dot, ".path") != 0)
        return false;
    text_append(&bytes, "%.*s", (int)(dot - name), name);
    if (!source_try_feature(source, record, bytes.chars, &sample, scratch, &(Error){0}))
        return false;
    text_append(&bytes, ".bytes");
    return !source_try_feature(source, record, bytes.chars, &sample, scratch, &(Error){0});
}

static bool note_record(Surveying *surveying, const Source *source, uint64_t id, Error *error) {
    Survey *survey = surveying->survey;
    Record record;
    Text name;
    if (!source_read(source, id, &record, surveying->scratch, error))
        return record_blame(&record, error);
    // Finding a feature by its number may take as long as finding all before it.
    int limit = survey->read_count < MIN_SAMPLES ? MAX_NAMES + 2 * SURVEY_FEATURES : 2 * SURVEY_FEATURES;
    for (int i = 0; i < limit && source_feature_name(source, &record, i, &name); i++) {
        Sample sample;
        if (source_feature(source, &record, name.chars, &sample, surveying->scratch, error)) {
            note_feature(surveying, image_members_feature(&surveying->images, name.chars), &sample);
            survey->reads_image_files |= survey->read_count < MIN_SAMPLES &&
                                         is_read_by_path(source, &record, name.chars, surveying->scratch);
            continue;
        }
        if (error->kind != ERROR_BAD_SAMPLE && error->kind != ERROR_INVALID)
            return false;
        FeatureSurvey *feature = entry_for(surveying, name.chars, NULL, NULL);
        if (feature && !feature->failure)
            feature->failure = arena_strdup(surveying->arena, error->message);
    }
    return true;
}

static uint64_t spread_id(const Survey *survey, const Source *source, int64_t number) {
    return (source->sample_count - 1) * number / max64(survey->sample_count - 1, 1);
}

bool survey_take(Survey *survey, const Source *source, int64_t memory_limit, Arena *arena, Error *error) {
    Budget budget = {.limit = memory_limit};
    Scratch scratch = {.budget = &budget};
    Surveying surveying = {survey, arena, &scratch};
    bool ok = true;
    *survey = (Survey){.sample_count = min64(
                           (int64_t)source->sample_count,
                           clamp64(SURVEY_BYTES / (source->sample_bytes + 1), MIN_SAMPLES, SURVEY_SAMPLES))};
    for (int64_t i = 0; i < survey->sample_count; i++) {
        source_expect(source, spread_id(survey, source, i), 1);
        image_members_note(&surveying.images, source, spread_id(survey, source, i), arena);
    }
    image_members_join(&surveying.images, arena);
    for (int64_t i = 0; ok && i < survey->sample_count; i++) {
        if (!note_record(&surveying, source, spread_id(survey, source, i), error)) {
            ok = error->kind == ERROR_BAD_SAMPLE;
            if (survey->bad_count++ == 0)
                survey->first_bad = *error;
        }
        survey->read_count++;
        scratch_reset(&scratch);
    }
    scratch_destroy(&scratch);
    return ok;
}
