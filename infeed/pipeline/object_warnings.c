#include "infeed/pipeline/object_warnings.h"

#include <string.h>

#include "base/log.h"
#include "transforms/ops/objects/object_ops.h"

static bool is_sent_image(const Field *field) {
    return field->output && !field->holds_objects && shape_spatial_rank(&field->sample.shape) == 2;
}

// Resizing and padding at the end leave original boxes useful, as in evaluation.
static bool is_cropped_or_flipped(const Field *field) {
    bool is_sent_as_patches =
        field->output && field->sample.traits & TRAIT_IN_PATCHES && field->sample.shape.rank > 1;
    if (!is_sent_image(field) && !is_sent_as_patches)
        return false;
    for (; field; field = field_before(field))
        for (const Transform *step = field->chain.items;
             step < field->chain.items + field->chain.sample_count; step++)
            if (step->op->is_geometric && !step->op->only_scales && !step->op->takes_anything)
                return true;
    return false;
}

static bool looks_like_boxes(const Field *root) {
    const char *name = root->source.name.text;
    return field_decodes_boxes(root) ||
           (!dtype_is_encoded(root->feature.dtype) && root->feature.shape.rank > 0 &&
            (strcasestr(name, "box") || strcasestr(name, "xmin") || strcasestr(root->name, "box")));
}

// Their number, or a flag for each object, has no second axis.
static bool looks_like_points(const Field *root) {
    const SampleSpec *feature = &root->feature;
    return !dtype_is_encoded(feature->dtype) && feature->shape.rank > 1 &&
           (strcasestr(root->source.name.text, "keypoint") || strcasestr(root->name, "keypoint"));
}

static bool is_list_of_numbers(const Field *root) {
    const SampleSpec *feature = &root->feature;
    return !dtype_is_encoded(feature->dtype) && feature->shape.rank > 0 &&
           feature->shape.sizes[0] == SIZE_VARIES;
}

// The first field on the way to its feature that follows another, or is kept apart.
static const Field *find_follower(const Field *field) {
    while (field && !field->leader && !field->mask_of)
        field = field->parent;
    return field;
}

static void warn_unless_following(const Fields *fields, const Field *field, const char *pipeline) {
    const Field *follower = find_follower(field), *root = field_root(field);
    for (EACH_FIELD(other, fields)) {
        if (!follower && looks_like_boxes(root) && is_cropped_or_flipped(other)) {
            log_warning(
                "pipeline %s: \"%s\" seems to hold boxes, but they stay as they are while \"%s\" is cropped "
                "or flipped; give it `follows: %s` and decode_boxes, or `mask_of: none` if this is meant",
                pipeline, field->name, other->name, other->name);
            return;
        }
        bool is_apart = follower ? follower == field && field->object_decoder_end &&
                                       !field_decodes_boxes(field) && field->leader == other->leader
                                 : is_list_of_numbers(root) && !looks_like_boxes(root);
        if (is_apart && field_decodes_boxes(other) && other->leader) {
            log_warning(
                "pipeline %s: \"%s\" keeps every entry while \"%s\" can lose objects; if its entries belong "
                "to those, give it `follows: %s`%s",
                pipeline, field->name, other->name, other->name,
                follower ? "" : ", and otherwise `mask_of: none`");
            return;
        }
    }
}

// Following boxes picks a list's entries, and only a decoder moves them.
static void warn_unless_decoded(const Fields *fields, const Field *field, const char *pipeline) {
    const Field *follower = find_follower(field), *root = field_root(field);
    bool is_points = looks_like_points(root);
    for (const Field *earlier = field; earlier; earlier = earlier->parent)
        if (earlier->object_decoder_end || earlier->mask_of)
            return;
    if (!is_points && !(follower && looks_like_boxes(root) && root->feature.shape.rank > 1))
        return;
    for (EACH_FIELD(image, fields)) {
        if (is_cropped_or_flipped(image)) {
            log_warning("pipeline %s: \"%s\" seems to hold %s, but they stay as they are while \"%s\" is "
                        "cropped or flipped; they move only with `follows` and %s",
                        pipeline, field->name, is_points ? "keypoints" : "boxes", image->name,
                        is_points ? "decode_points" : "decode_boxes");
            return;
        }
    }
}

// The last field that moved an image's pixels, or else the one that read it.
static const Field *find_mover(const Field *image) {
    for (;; image = field_before(image)) {
        for (int i = 0; i < image->chain.sample_count; i++)
            if (image->chain.items[i].op->is_geometric)
                return image;
        if (!field_before(image))
            return image;
    }
}

static void warn_if_image_is_hidden(const Fields *fields, const Field *field, const char *pipeline) {
    const Field *followed = field, *sent = NULL;
    while (followed && followed->holds_objects)
        followed = field_before(followed);
    for (EACH_FIELD(image, fields)) {
        if (!followed || !is_sent_image(image))
            continue;
        if (find_mover(image) == find_mover(followed))
            return;
        sent = sent ? sent : image;
    }
    if (sent)
        log_warning(
            "pipeline %s: \"%s\" moves with \"%s\", which is not sent, and not with \"%s\", which is; "
            "follow the image that is sent",
            pipeline, field->name, followed->name, sent->name);
}

// The last field that could drop objects from this one's list. NULL if its objects have no boxes.
static const Field *find_chooser(const Field *field) {
    for (; field && field->holds_objects; field = field_before(field))
        for (int i = 0; i < field->chain.sample_count; i++)
            if (field->chain.items[i].op == &op_keep_boxes || field->chain.items[i].op == &op_decode_boxes)
                return field;
    return NULL;
}

static bool holds_boxes(const Field *field) {
    while (field->parent && !field_decodes_boxes(field))
        field = field->parent;
    return field_decodes_boxes(field);
}

static void warn_if_boxes_are_hidden(const Fields *fields, const Field *field, const char *pipeline) {
    const Field *chooser = find_chooser(field), *sent = NULL;
    for (EACH_FIELD(boxes, fields)) {
        if (!chooser || !boxes->output || !holds_boxes(boxes) || boxes->sample.shape.rank < 2)
            continue;
        if (find_chooser(boxes) == chooser)
            return;
        sent = sent ? sent : boxes;
    }
    if (sent)
        log_warning(
            "pipeline %s: \"%s\" keeps the objects of \"%s\", but the boxes that are sent, \"%s\", can "
            "lose others; if it belongs to those, give it `follows: %s`",
            pipeline, field->name, chooser->name, sent->name, sent->name);
}

void object_warnings_check(const Fields *fields, const Field *field, const char *pipeline) {
    warn_unless_following(fields, field, pipeline);
    warn_unless_decoded(fields, field, pipeline);
    if (field->holds_objects && field->sample.shape.rank > 1)
        warn_if_image_is_hidden(fields, field, pipeline);
    if (field->leader)
        warn_if_boxes_are_hidden(fields, field, pipeline);
}
