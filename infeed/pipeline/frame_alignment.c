#include "infeed/pipeline/frame_alignment.h"

#include <string.h>

#include "infeed/pipeline/mask_alignment.h"

int frame_alignment_step(const Field *field) {
    const Transform *steps = field->chain.items;
    for (int i = 0, outermost = 0; i < field->chain.sample_count; i++) {
        outermost = steps[i].depth ? outermost : i;
        if (!steps[i].op->picks_frames)
            continue;
        for (const Field *parent = field->parent; parent; parent = parent->parent)
            if (frame_alignment_step(parent) >= 0)
                return -1;
        return outermost;
    }
    return -1;
}

static const Transform *step_of(const Field *field) {
    return &field->chain.items[frame_alignment_step(field)];
}

static bool belong_together(const Field *a, const Field *b) {
    return a != b && frame_alignment_step(a) >= 0 && frame_alignment_step(b) >= 0 &&
           !mask_alignment_is_apart(a) && !mask_alignment_is_apart(b) &&
           transform_hash_geometry(step_of(a)) == transform_hash_geometry(step_of(b));
}

static bool draw_alike(const Field *a, const Field *b) {
    return !transform_is_random(step_of(a)) || fields_draw_alike(a, b);
}

// Such fields are several clips of one list, and differ on purpose.
static bool sample_one_list(const Field *a, const Field *b) {
    const Field *first = field_root(a), *second = field_root(b);
    return strcmp(first->source.name.text, second->source.name.text) == 0 &&
           chain_hash(&first->chain, chain_count_decoders(&first->chain), 0) ==
               chain_hash(&second->chain, chain_count_decoders(&second->chain), 0);
}

// Its frames may be decoded by a field that starts from it.
static bool is_video(const Fields *fields, const Field *field) {
    for (EACH_FIELD(other, fields))
        if (other->parent == field && is_video(fields, other))
            return true;
    return field->unmapped.shape.rank >= (int)strlen("THWC");
}

// The first of the videos, or else of the other lists, that the field belongs to. One that it fits comes
// first.
static const Field *find_partner(const Fields *fields, const Field *field, bool among_videos) {
    const Field *first = NULL;
    for (EACH_FIELD(other, fields)) {
        if (!belong_together(field, other) || sample_one_list(field, other) ||
            is_video(fields, other) != among_videos)
            continue;
        if (draw_alike(field, other))
            return other;
        first = first ? first : other;
    }
    return first;
}

void frame_alignment_check(Fields *fields, Problems *problems) {
    for (EACH_FIELD(field, fields)) {
        if (frame_alignment_step(field) < 0 || field->image || is_video(fields, field))
            continue;
        const Field *partner = find_partner(fields, field, true);
        partner = partner ? partner : find_partner(fields, field, false);
        if (partner && !draw_alike(field, partner))
            problems_add(
                problems, step_of(field)->place,
                "\"%s\" would not get the same frames as \"%s\": `independent` or `views` gives them "
                "different draws in %s; remove that, or say `mask_of: none` if they are unrelated",
                field->name, partner->name, step_of(field)->op->name);
    }
}

bool frame_alignment_check_length(const Fields *fields, const Field *field, const int64_t *lengths,
                                  Error *error) {
    int64_t ours = lengths[field - fields->at];
    for (EACH_FIELD(other, fields)) {
        int64_t theirs = lengths[other - fields->at];
        if (ours && theirs && ours != theirs && belong_together(field, other) && draw_alike(field, other))
            return FAIL_SAMPLE(error,
                               "\"%s\" has %s, but \"%s\" has %" PRId64
                               ", so sample_frames would not keep them "
                               "in step; say `mask_of: none` if they are unrelated",
                               other->name, text_count(theirs, "frame").chars, field->name, ours);
    }
    return true;
}
