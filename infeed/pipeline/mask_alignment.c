#include "infeed/pipeline/mask_alignment.h"

#include <string.h>

// One geometric step of a field, or of a field that it takes its geometry from.
typedef struct {
    const Field *field;
    int number; // in its chain
} StepCursor;

static const Transform *step_at(StepCursor cursor) {
    return cursor.field ? &cursor.field->chain.items[cursor.number] : NULL;
}

// Walks back to the geometric step before this one. The result has no field if there is none. Tensor
// transforms count only in the field where the walk starts.
static StepCursor step_before(StepCursor cursor) {
    while (cursor.field) {
        // The padding of a list of objects moves none of them.
        while (--cursor.number >= 0 && !cursor.field->holds_objects)
            if (step_at(cursor)->depth == 0 && transform_hash_geometry(step_at(cursor)))
                return cursor;
        cursor.field = field_before(cursor.field);
        cursor.number = cursor.field ? cursor.field->chain.sample_count : 0;
    }
    return cursor;
}

// A resize of the whole sample at the very end keeps it aligned, whatever its size.
static StepCursor last_sample_step(const Field *field) {
    StepCursor cursor = step_before((StepCursor){field, field->chain.sample_count});
    while (cursor.field && step_at(cursor)->op->only_scales)
        cursor = step_before(cursor);
    return cursor;
}

// The geometric steps, last first.
typedef struct {
    StepCursor *at;
    size_t count;
} Steps;

static Steps list_steps(const Field *field, bool with_tensor_steps, Arena *arena) {
    Steps steps = {0};
    for (int i = field->chain.count - 1; with_tensor_steps && i >= field->chain.sample_count; i--)
        if (field->chain.items[i].mirrors)
            *ARENA_PUSH(arena, steps.at, steps.count) = (StepCursor){field, i};
    for (StepCursor cursor = last_sample_step(field); cursor.field; cursor = step_before(cursor))
        *ARENA_PUSH(arena, steps.at, steps.count) = cursor;
    return steps;
}

static bool draw_alike(StepCursor a, StepCursor b) {
    return !transform_is_random(step_at(a)) || fields_draw_alike(a.field, b.field);
}

typedef struct {
    size_t number; // of the first step that differs, from 1; 0 if none does
    StepCursor ours, theirs;
} Difference;

static Difference compare(const Field *mask, const Field *image, bool with_tensor_steps) {
    Arena arena = {0};
    Steps ours = list_steps(mask, with_tensor_steps, &arena),
          theirs = list_steps(image, with_tensor_steps, &arena);
    Difference found = {0};
    for (size_t i = 1; !found.number && (i <= ours.count || i <= theirs.count); i++) {
        StepCursor a = i <= ours.count ? ours.at[ours.count - i] : (StepCursor){0},
                   b = i <= theirs.count ? theirs.at[theirs.count - i] : (StepCursor){0};
        if (!a.field || !b.field ||
            transform_hash_geometry(step_at(a)) != transform_hash_geometry(step_at(b)) || !draw_alike(a, b))
            found = (Difference){i, a, b};
    }
    arena_destroy(&arena);
    return found;
}

static void report(const Field *mask, Difference difference, Problems *problems) {
    const Transform *a = step_at(difference.ours), *b = step_at(difference.theirs), *shown = a ? a : b;
    const char *image = mask->image->name;
    assert(shown);
    if (mask->holds_objects)
        problems_add(problems, shown->place,
                     "\"%s\" would not stay aligned with \"%s\", since only one of them gets %s; %s",
                     mask->name, image, shown->op->name,
                     shown->mirrors ? "use `random_flip: {probability: 1}`, which objects follow"
                                    : "follow the image that is sent");
    else if (mask->leader && difference.ours.field == mask && a->op->apply)
        problems_add(problems, shown->place,
                     "\"%s\" follows \"%s\", which already gives it that field's geometry; %s would move it "
                     "again, so remove it",
                     mask->name, mask->leader->name, a->op->name);
    else if (a && b && transform_hash_geometry(a) == transform_hash_geometry(b))
        problems_add(
            problems, shown->place,
            "the mask \"%s\" would not stay aligned with \"%s\": `independent` or `views` gives them "
            "different draws in %s; say `follows: %s` instead of repeating the steps",
            mask->name, image, a->op->name, image);
    else
        problems_add(
            problems, shown->place,
            "the mask \"%s\" would not stay aligned with \"%s\": geometric step %zu is %s in one and "
            "%s%s in the other; %s",
            mask->name, image, difference.number, shown->op->name, a && b ? b->op->name : "missing",
            a && b && a->op == b->op ? " with other arguments" : "",
            mask->leader ? "follow the field that is sent, and give both the same `reverse`"
                         : "give both the same, use `follows`, or say `mask_of: none`");
}

bool mask_alignment_is_apart(const Field *field) {
    return field->mask_of && strcmp(field->mask_of, "none") == 0;
}

// A volume's decoder does not tell a mask from an image, but the first sample shows them to be of one size.
static bool is_twin(const Field *image, const Field *mask) {
    const Field *earlier = field_root(image), *later = field_root(mask);
    const Shape *a = &earlier->chain.items[0].learned.shape, *b = &later->chain.items[0].learned.shape;
    int rank = shape_spatial_rank(a);
    return earlier < later && !earlier->chain.items[0].usual_shape.rank &&
           !later->chain.items[0].usual_shape.rank && !mask_alignment_is_apart(image) && a->rank >= 2 &&
           b->rank >= 2 && rank == shape_spatial_rank(b) &&
           memcmp(a->sizes, b->sizes, rank * sizeof(int64_t)) == 0 &&
           earlier->source.key != later->source.key;
}

static bool has_numbers_for_frames(const Field *field) {
    return shape_is_clip(&field->sample.shape) && shape_spatial_rank(&field->sample.shape) < 3;
}

static bool is_image(const Field *field) {
    for (int i = 0; i < field->chain.sample_count; i++)
        if (field->chain.items[i].op->only_measures)
            return false;
    return field->output && !field->sample.is_mask && field->sample.shape.rank >= 2 &&
           !field->holds_objects &&
           (!shape_is_list(&field->sample.shape) || field->sample.traits & TRAIT_IN_PATCHES) &&
           !has_numbers_for_frames(field) && (field->chain.sample_count > 0 || field->parent);
}

static bool is_list(const Field *field) {
    return shape_is_clip(&field->sample.shape) ? has_numbers_for_frames(field)
                                               : shape_spatial_rank(&field->decoded.shape) < 2;
}

static const Field *find_named_image(const Fields *fields, Field *mask, Problems *problems) {
    const Field *image = fields_find(fields, mask->mask_of, mask->place, problems);
    if (!image)
        return NULL;
    const Field *list = is_list(mask) ? mask : is_list(image) ? image : NULL;
    if (image == mask)
        problems_add(problems, mask->place, "\"%s\" cannot be its own mask", mask->name);
    else if (mask->leader && mask->leader != image)
        field_refuse(mask, "mask_of", problems, "it follows \"%s\", so it cannot be the mask of \"%s\"",
                     mask->leader->name, image->name);
    else if (list)
        field_refuse(mask, "mask_of", problems,
                     "mask_of is for a mask and its image or volume, and \"%s\" is %s; boxes move with their "
                     "image through `follows` and decode_boxes",
                     list->name, shape_describe(list->decoded.dtype, &list->decoded.shape).chars);
    else
        return image;
    return NULL;
}

static const Field *find_image(const Fields *fields, Field *mask, Problems *problems) {
    if (mask_alignment_is_apart(mask) && mask->leader)
        field_refuse(mask, "mask_of", problems, "it follows \"%s\", so it cannot be kept apart",
                     mask->leader->name);
    if (mask->mask_of)
        return mask_alignment_is_apart(mask) ? NULL : find_named_image(fields, mask, problems);
    if (mask->leader || mask->holds_objects)
        return mask->leader;
    for (Field *parent = mask->parent; parent; parent = parent->parent)
        if (parent->mask_of || parent->leader)
            return find_image(fields, parent, &(Problems){.arena = problems->arena});
    // A mask that is only a start for others is checked through them.
    for (EACH_FIELD(image, fields))
        if (mask->output ? is_image(image) && (mask->sample.is_mask || is_twin(image, mask))
                         : image != mask && image->guide == mask)
            return image;
    return NULL;
}

// What counts for a mask that is sent is an image that is sent. Of those that have the hidden field's origin,
// gives the first that the mask fits, or else the first.
static const Field *find_sent_image(const Fields *fields, const Field *mask, const Field *hidden) {
    const Field *first = NULL;
    for (EACH_FIELD(image, fields)) {
        if (image == mask || !is_image(image) || field_origin(image) != field_origin(hidden) ||
            field_root(image) == field_root(mask))
            continue;
        if (!compare(mask, image, true).number)
            return image;
        first = first ? first : image;
    }
    return first ? first : hidden;
}

// One photo cannot be turned upright in one field and left as it is in the other.
static void check_decoders(const Field *mask, const Field *image, Problems *problems) {
    const Field *ours = field_root(mask), *theirs = field_root(image);
    const Transform *a = ours->chain.items, *b = theirs->chain.items;
    if (ours->source.is_image && ours->source.key == theirs->source.key &&
        args_hash_geometry(a->op->args, a->params) != args_hash_geometry(b->op->args, b->params))
        problems_add(problems, a->place,
                     "\"%s\" would not stay aligned with \"%s\"; give both the same `exif`", mask->name,
                     image->name);
}

void mask_alignment_check(Fields *fields, Problems *problems) {
    for (EACH_FIELD(mask, fields)) {
        const Field *image = find_image(fields, mask, problems);
        if (!image || mask->sample.shape.rank < 2) // such as the size of a mask
            continue;
        if (image->holds_objects)
            continue;
        mask->image = mask->output && !image->output ? find_sent_image(fields, mask, image) : image;
        check_decoders(mask, mask->image, problems);
        Difference difference = compare(mask, mask->image, mask->output && mask->image->output);
        if (difference.number)
            report(mask, difference, problems);
    }
}

bool mask_alignment_fits(const Field *mask, const Field *image) {
    const Field *its_image = mask->image;
    // `mask_of` may lead in a circle.
    for (int hops = 0; its_image && its_image != image && hops < MAX_FIELDS; hops++)
        its_image = its_image->image;
    return its_image == image && mask != image;
}
