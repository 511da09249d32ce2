#include "infeed/formats/detection/coco_annotations.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json_walk.h"

enum { ANNOTATION = 1, MEMBER, MAX_SHOWN = 80 };

typedef struct {
    WalkItem item; // WALK_NULL if the key is absent, or an empty list
    Bytes written;
} Member;

typedef struct {
    Member members[COCO_KEY_COUNT];
} Annotation;

struct CocoAnnotations {
    Annotation *at;
    int64_t count;
};

typedef struct {
    CocoAnnotations *annotations;
    int64_t room;
    Bytes list;
    uint8_t *texts; // where the next scalar goes, which is never longer than it was written
    CocoKey key;
    int64_t key_end;
} Parse;

static bool take_member(void *untyped, const WalkItem *item, Error *error) {
    Parse *parse = untyped;
    CocoAnnotations *annotations = parse->annotations;
    if (item->depth < ANNOTATION)
        return true;
    if (annotations->count == parse->room)
        return FAIL_SAMPLE(error, "its annotations are not where the index has them");
    if (item->depth == ANNOTATION) {
        annotations->count++;
        parse->key = COCO_KEY_COUNT;
    } else if (item->kind == WALK_KEY) {
        parse->key = coco_key_of(item->text);
        parse->key_end = item->end;
    } else if (parse->key < COCO_KEY_COUNT) {
        Member *member = &annotations->at[annotations->count].members[parse->key];
        const uint8_t *start = parse->list.data + parse->key_end;
        start += strspn((const char *)start, ": \t\r\n");
        *member = (Member){*item, {start, parse->list.data + item->end - start}};
        member->item.text.data = memcpy(parse->texts, item->text.data, item->text.size);
        parse->texts += item->text.size;
        if (item->kind == WALK_LIST && item->count == 0)
            member->item.kind = WALK_NULL;
    }
    return true;
}

const CocoAnnotations *coco_annotations_parse(Bytes list, int64_t count, Scratch *scratch, Error *error) {
    int64_t size = (int64_t)sizeof(CocoAnnotations) + count * (int64_t)sizeof(Annotation);
    CocoAnnotations *annotations = scratch_alloc(scratch, size + (int64_t)list.size, error);
    if (!annotations)
        return NULL;
    memset(annotations, 0, size);
    annotations->at = (Annotation *)(annotations + 1);
    Parse parse = {annotations, count, list, (uint8_t *)annotations + size, COCO_KEY_COUNT};
    return json_walk(list, take_member, &parse, MEMBER, scratch, error) ? annotations : NULL;
}

static bool is_absent(const Annotation *annotation, CocoKey key) {
    return annotation->members[key].item.kind == WALK_NULL;
}

// On one line, however the file is indented.
static Text show(Bytes written) {
    Text text = {0};
    size_t at = 0, size = 0;
    for (; at < written.size && size < MAX_SHOWN; at++)
        if (written.data[at] > ' ' || (size > 0 && text.chars[size - 1] == ','))
            text.chars[size++] = (char)max64(written.data[at], ' ');
    text_append(&text, "%s", at < written.size ? "..." : "");
    return text;
}

static bool fail_value(const Annotation *annotation, CocoKey key, const char *fault, Error *error) {
    if (is_absent(annotation, key))
        return FAIL_SAMPLE(error, "it has no %s", coco_key_names[key]);
    return FAIL_SAMPLE(error, "its %s, %s, %s", coco_key_names[key],
                       show(annotation->members[key].written).chars, fault);
}

static bool to_float(const WalkItem *item, float *out) {
    double number;
    return text_to_number(item->text, &number) && isfinite(*out = (float)number);
}

typedef struct {
    float *next;
    bool are_numbers;
} Floats;

static bool take_float(void *untyped, const WalkItem *item, Error *error) {
    (void)error;
    Floats *floats = untyped;
    if (item->depth > 0 && !to_float(item, floats->next++))
        floats->are_numbers = false;
    return true;
}

static bool read_floats(const Annotation *annotation, CocoKey key, int64_t count, float *out,
                        Scratch *scratch, Error *error) {
    const Member *member = &annotation->members[key];
    if (member->item.kind != WALK_LIST)
        return fail_value(annotation, key, "is not a list", error);
    if (member->item.count != count) {
        Text fault = {0};
        text_append(&fault, "has %s, not ", text_count(member->item.count, "number").chars);
        if (count == 0)
            text_append(&fault, "three for each point");
        else
            text_append(&fault, "%" PRId64 "%s", count,
                        key == COCO_KEYPOINTS ? " as in most of the file" : "");
        return fail_value(annotation, key, fault.chars, error);
    }
    Floats floats = {out, true};
    return json_walk(member->written, take_float, &floats, 1, scratch, error) &&
           (floats.are_numbers || fail_value(annotation, key, "holds what is not a finite number", error));
}

static bool read_box(const Annotation *annotation, float box[4], Scratch *scratch, Error *error) {
    return read_floats(annotation, COCO_BBOX, 4, box, scratch, error) &&
           ((box[2] >= 0 && box[3] >= 0) ||
            fail_value(annotation, COCO_BBOX, box[2] < 0 ? "has a negative width" : "has a negative height",
                       error));
}

static bool read_area(const Annotation *annotation, float *area, Scratch *scratch, Error *error) {
    float box[4] = {0};
    if (!is_absent(annotation, COCO_AREA))
        return to_float(&annotation->members[COCO_AREA].item, area) ||
               fail_value(annotation, COCO_AREA, "is not a finite number", error);
    if (!read_box(annotation, box, scratch, error))
        return false;
    *area = box[2] * box[3];
    return true;
}

static bool read_int(const Annotation *annotation, CocoKey key, int64_t *out, Error *error) {
    return (!is_absent(annotation, key) && walk_to_int(&annotation->members[key].item, out)) ||
           fail_value(annotation, key, "is not a whole number", error);
}

static bool read_category(const Annotation *annotation, const CocoIndex *index, bool as_label, int64_t *out,
                          Error *error) {
    if (!read_int(annotation, COCO_CATEGORY_ID, out, error))
        return false;
    const CocoCategory *category =
        bsearch(out, index->categories, index->header->category_count, sizeof *category, coco_compare_ids);
    if (category && as_label)
        *out = category - index->categories;
    return category || index->header->category_count == 0 ||
           fail_value(annotation, COCO_CATEGORY_ID, "is not among the file's categories", error);
}

// `out` starts as zeros, which stand for what an export may leave out.
static bool read_entry(const Annotation *annotation, const CocoIndex *index, CocoKey key, bool as_label,
                       void *out, Scratch *scratch, Error *error) {
    const Member *member = &annotation->members[key];
    WalkKind kind = member->item.kind;
    switch (key) {
    case COCO_BBOX:
        return read_box(annotation, out, scratch, error);
    case COCO_AREA:
        return read_area(annotation, out, scratch, error);
    case COCO_CATEGORY_ID:
        return read_category(annotation, index, as_label, out, error);
    case COCO_KEYPOINTS:
        return kind == WALK_NULL ||
               read_floats(annotation, key, index->header->keypoint_numbers, out, scratch, error);
    case COCO_SEGMENTATION:
        *(Bytes *)out = kind == WALK_NULL ? (Bytes){(const uint8_t *)"[]", 2} : member->written;
        return kind == WALK_NULL || kind == WALK_LIST || kind == WALK_MAP ||
               fail_value(annotation, key, "is neither polygons nor run lengths", error);
    case COCO_CAPTION:
        *(Bytes *)out = member->item.text;
        return kind == WALK_TEXT || fail_value(annotation, key, "is not a text", error);
    default:
        return kind == WALK_NULL || read_int(annotation, key, out, error);
    }
}

static bool blame(const Annotation *annotation, int64_t number, Error *error) {
    if (is_absent(annotation, COCO_ID))
        return FAIL_AT(error, "the image's annotation at place %" PRId64, number);
    return FAIL_AT(error, "annotation %s", show(annotation->members[COCO_ID].written).chars);
}

bool coco_annotations_feature(const CocoAnnotations *annotations, const CocoIndex *index, CocoKey key,
                              bool as_label, Sample *sample, Scratch *scratch, Error *error) {
    bool has_rows = key == COCO_BBOX || key == COCO_KEYPOINTS;
    DType dtype = has_rows || key == COCO_AREA                      ? DTYPE_FLOAT32
                  : key == COCO_SEGMENTATION || key == COCO_CAPTION ? DTYPE_BYTES_LIST
                                                                    : DTYPE_INT64;
    int64_t row = key == COCO_BBOX ? 4 : has_rows ? index->header->keypoint_numbers : 1;
    int64_t count = annotations->count, entry_size = row * dtype_size(dtype);
    uint8_t *out = scratch_alloc(scratch, count * entry_size, error);
    if (!out)
        return false;
    memset(out, 0, count * entry_size);
    for (int64_t i = 0; i < count; i++)
        if (!read_entry(&annotations->at[i], index, key, as_label, out + i * entry_size, scratch, error))
            return blame(&annotations->at[i], i, error);
    Shape shape = shape_of_list(count, has_rows, &row);
    *sample = sample_dense(dtype, &shape, out);
    return true;
}
