#include "infeed/pipeline/mixture_fields.h"

#include <string.h>

#include "infeed/dataset/mixture_classes.h"
#include "infeed/pipeline/row.h"

enum { MAX_TRIES = 100 };

// In a tf.Example, one number looks like a list of any length.
static bool may_be_one_number(const Shape *shape) {
    return shape->rank == 1 && shape->sizes[0] == SIZE_VARIES && !shape_is_list(shape);
}

// Makes the field's feature one that holds for the other too, if there is such a one.
static bool cover(Field *field, const SampleSpec *other) {
    SampleSpec *own = &field->feature;
    Shape *shape = &own->shape;
    if (own->dtype != other->dtype)
        return false;
    if (own->dtype == DTYPE_BYTES || shape_equal(shape, &other->shape) ||
        (shape->rank == 0 && may_be_one_number(&other->shape)))
        return true;
    if (other->shape.rank == 0 && may_be_one_number(shape)) {
        *shape = other->shape;
        return true;
    }
    // Arrays may differ in size as images do, for a transform to make them alike.
    int spatial = shape_spatial_rank(shape);
    return field->chain.sample_count > 0 && shape->rank == other->shape.rank &&
           memcmp(shape->sizes + spatial, other->shape.sizes + spatial,
                  (shape->rank - spatial) * sizeof(int64_t)) == 0 &&
           sample_spec_cover(own, other);
}

// What a decoder without a shape rule makes of the feature. Whole numbers may stand among fractions.
static bool decodes_alike(Transform *own, const Transform *other) {
    if (!own->is_learned || !other->is_learned || own->learned.dtype == other->learned.dtype)
        return true;
    if (!own->op->guesses_type || dtype_is_encoded(own->learned.dtype) ||
        dtype_is_encoded(other->learned.dtype) ||
        (own->learned.dtype != DTYPE_FLOAT32 && other->learned.dtype != DTYPE_FLOAT32))
        return false;
    own->learned.dtype = DTYPE_FLOAT32;
    return true;
}

static bool refuse_types(const Field *field, const SampleSpec *own, const SampleSpec *other, int number,
                         Error *error) {
    bool are_texts = dtype_is_encoded(own->dtype) && dtype_is_encoded(other->dtype) && own == &field->feature;
    return REFUSE(error, "feature \"%s\" is %s in source %d of the mixture, but %s in source 0%s",
                  field->source.name.text, shape_describe(other->dtype, &other->shape).chars, number,
                  shape_describe(own->dtype, &own->shape).chars,
                  are_texts ? "; start the field with random_item, which takes both" : "");
}

static bool compare_field(Field *field, const Probe *probe, int number, Error *error) {
    Field other = *field;
    if (!probe_learn_feature(probe, &other, error))
        return false;
    if (!cover(field, &other.feature))
        return refuse_types(field, &field->feature, &other.feature, number, error);
    return decodes_alike(field->chain.items, other.chain.items) ||
           refuse_types(field, &field->chain.items->learned, &other.chain.items->learned, number, error);
}

static void compare_source(Fields *fields, const Probe *probe, int number, Problems *problems) {
    for (EACH_FIELD(field, fields)) {
        Error error;
        if (!field->is_broken && !field->parent && !compare_field(field, probe, number, &error))
            field_refuse(field, "from", problems, "%s", error.message);
        if (!field->is_broken && !probe_check_lists(probe, field, &error))
            field_refuse(field, "transforms", problems, "%s", error.message);
    }
}

static bool may_hold_classes(const SampleSpec *feature) {
    return !dtype_is_encoded(feature->dtype) && !dtype_is_float(feature->dtype) && feature->shape.rank <= 1;
}

bool mixture_fields_compare(Fields *fields, const Source *source, Budget *budget, Problems *problems,
                            Error *error) {
    Scratch scratch = {.budget = budget};
    bool ok = true;
    for (int number = 1; ok && number < mixture_count(source); number++, scratch_reset(&scratch)) {
        Probe probe = {.source = mixture_source(source, number), .scratch = &scratch};
        if ((ok = probe_read(&probe, fields, error)))
            compare_source(fields, &probe, number, problems);
    }
    scratch_destroy(&scratch);
    for (EACH_FIELD(field, fields))
        if (source->mixture && !field->is_broken && !field->parent && may_hold_classes(&field->feature))
            mixture_classes_warn(source->mixture, field->source.name.text);
    return ok;
}

static bool try_source(const Fields *fields, const Source *source, Scratch *scratch, Error *error) {
    for (uint64_t id = 0; id < source->sample_count && id < MAX_TRIES; id++) {
        scratch_reset(scratch);
        if (row_check(&(Row){fields, &(Inspections){0}, source, NULL, {.id = id}, scratch}, error))
            return true;
        if (error->kind != ERROR_BAD_SAMPLE)
            return false;
    }
    return FAIL_AT(error, "the first samples of a source give no row; the last");
}

bool mixture_fields_try(const Fields *fields, const Source *source, int64_t memory_limit, Error *error) {
    Scratch scratch = {.budget = &(Budget){.limit = memory_limit}};
    bool ok = true;
    for (int number = 0; ok && source->mixture && number < mixture_count(source); number++)
        ok = try_source(fields, mixture_source(source, number), &scratch, error);
    scratch_destroy(&scratch);
    return ok;
}
