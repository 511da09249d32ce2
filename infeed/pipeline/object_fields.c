#include "infeed/pipeline/object_fields.h"

#include <string.h>

#include "base/log.h"
#include "infeed/pipeline/object_warnings.h"

static int find_object_decoder(const Field *field) {
    for (int i = 0; i < field->chain.sample_count; i++)
        if (field->chain.items[i].op->decodes)
            return i;
    return -1;
}

static bool holds_objects(const Field *field) {
    for (; field; field = field_before(field))
        if (find_object_decoder(field) >= 0)
            return true;
    return false;
}

static void describe_lists(Field *field, const Caches *caches, Arena *arena) {
    for (const Transform *step = field->chain.items; step < field->chain.items + field->chain.sample_count;
         step++) {
        const char *name = step->op->list_name ? step->op->list_name(step->params) : NULL;
        if (!name)
            continue;
        FeatureName parsed = feature_name_parse((Texts){&name, 1}, false, arena);
        parsed.is_list = parsed.lists_bytes = true;
        *ARENA_PUSH(arena, field->lists, field->list_count) =
            feature_cache_describe(parsed, false, IMAGE_AS_RGB, caches);
    }
}

void object_fields_resolve(Fields *fields, const Caches *caches, Problems *problems) {
    for (EACH_FIELD(field, fields)) {
        if (field->is_broken)
            continue;
        field->holds_objects = holds_objects(field);
        field->object_decoder_end = find_object_decoder(field) + 1;
        describe_lists(field, caches, problems->arena);
        const Transform *first = field->chain.sample_count ? field->chain.items : NULL;
        // A decoder of bytes gets one text, such as JSON, that holds all the objects.
        bool takes_bytes = first && first->op->takes_bytes;
        if (field->parent || takes_bytes || !(field->holds_objects || (first && transform_takes_list(first))))
            continue;
        FeatureName name = field->source.name;
        name.is_list = field->holds_objects;
        name.lists_bytes = true;
        field->source = feature_cache_describe(name, false, IMAGE_AS_RGB, caches);
    }
}

bool object_fields_infer(const Field *field, SampleSpec *spec, Error *error) {
    const Field *leader = field->leader;
    const SampleSpec *theirs = &leader->sample;
    if (!theirs->objects && shape_spatial_rank(&theirs->shape) != 2)
        return REFUSE(error, "it follows \"%s\", which is %s: neither an image nor a list of objects",
                      leader->name, shape_describe(theirs->dtype, &theirs->shape).chars);
    if (spec->objects)
        return REFUSE(error, "it already has the objects of \"%s\", so it cannot follow \"%s\"",
                      field->parent->name, leader->name);
    spec->traits = theirs->traits | (theirs->objects ? TRAIT_FOLLOWS_OBJECTS : TRAIT_FOLLOWS_IMAGE);
    memcpy(spec->image_size, theirs->objects ? theirs->image_size : theirs->shape.sizes,
           sizeof spec->image_size);
    if (field->object_decoder_end)
        return true;
    if (spec->dtype == DTYPE_BYTES || spec->shape.rank == 0)
        return REFUSE(error, "it is %s, but to follow \"%s\" it needs an entry for each object",
                      shape_describe(spec->dtype, &spec->shape).chars, leader->name);
    spec->shape.sizes[0] = SIZE_VARIES;
    spec->shape.names[0] = AXIS_LIST;
    spec->objects = OBJECTS_OTHER;
    return true;
}

static void check_steps(Field *field, const char *pipeline, Problems *problems) {
    for (const Transform *step = field->chain.items; step < field->chain.items + field->chain.sample_count;
         step++) {
        const Op *op = step->op;
        const char *warning = op->warning ? op->warning(step->params, &field->sample) : NULL;
        if (warning)
            log_warning("pipeline %s: field \"%s\": %s", pipeline, field->name, warning);
        const Field *guide = op->guide_name && op->guide_name(step->params) ? field->guide : NULL;
        if (guide && (op->guide_has_boxes ? !field_decodes_boxes(guide) || guide->leader != field
                                          : guide->holds_objects))
            problems_add(problems, step->place, "%s needs a field %s, and \"%s\" is not one", op->name,
                         op->guide_has_boxes ? "with decode_boxes that follows this image" : "that is a mask",
                         guide->name);
    }
}

void object_fields_check(const Fields *fields, const char *pipeline, Problems *problems) {
    for (EACH_FIELD(field, fields)) {
        check_steps(field, pipeline, problems);
        // A map may move the boxes itself.
        if (field->output && !fields->map)
            object_warnings_check(fields, field, pipeline);
    }
}
