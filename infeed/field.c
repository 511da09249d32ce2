#include "infeed/field.h"

#include <string.h>

const Arg field_args[] = {
    ARG(Field, from, ARG_TEXT, "the feature; by default the field's name", .optional = true),
    ARG(Field, transforms, ARG_VALUE, "a list; a list inside it is spliced in", .optional = true),
    ARG(Field, shape, ARG_INTS, "the shape of a feature that is a list of numbers", .optional = true,
        .min = 1, .max = 1e12),
    ARG(Field, layout, ARG_TEXT, "a letter for each axis of a sample, such as CHW, for the tensor transforms",
        .optional = true),
    ARG(Field, mask_of, ARG_TEXT,
        "the field that this must stay aligned with, or none; after decode_mask, the first image",
        .optional = true),
    ARG(Field, fill, ARG_NUMBER, "what the rows hold where _valid is false", .fallback = "0"),
    {0},
};

bool field_parse(Field *field, const ValueItem *item, const Caches *caches, Problems *problems) {
    *field = (Field){.name = item->key->text, .place = item->key->place};
    size_t before = problems->count;
    if (field->name[0] == '_' || !field->name[0])
        problems_add(problems, field->place,
                     "a field needs a name that does not start with _, like those of _id and _valid");
    args_parse(field_args, item->value, "a field", field, problems);
    chain_parse(&field->chain, field->transforms, problems);
    if (field->shape.count >= MAX_RANK)
        problems_add(problems, field->place, "a sample may have at most %d axes", MAX_RANK - 1);
    if (value_get(item->value, "from"))
        field->place = value_get(item->value, "from")->place;
    if (!field->from)
        field->from = field->name;
    const Transform *first = field->chain.items;
    field->source = shelving_describe(field->from, first->op && first->op->opens_image, caches);
    if (caches->sizes[CACHE_DECODED] && first->op && first->op->downscales &&
        first->op->downscales(first->params))
        problems_add(problems, first->place,
                     "the decoded cache holds images at full size, so it would change what `downscale` "
                     "gives; drop one of the two, or use `cache: {seek: SIZE}`");
    return problems->count == before;
}

Field *field_find(Field *fields, int count, const char *name) {
    for (int i = 0; i < count; i++)
        if (strcmp(fields[i].name, name) == 0)
            return &fields[i];
    return NULL;
}

static bool learn_from(Transform *decoder, Sample sample, const Probe *probe, Error *error) {
    if (!decoder->op->apply(decoder->params, &sample, &(SampleContext){.scratch = probe->scratch}, error))
        return record_blame(probe->record, error);
    decoder->learned = (SampleSpec){.dtype = sample.dtype, .shape = sample.shape};
    return true;
}

static bool needs_trial(const Field *field, const Sample *sample) {
    return sample->dtype == DTYPE_BYTES && field->chain.sample_count > 0 && !field->chain.items[0].op->infer;
}

bool field_can_learn(const Field *field, const Probe *probe) {
    Sample sample;
    Error ignored;
    Transform decoder = field->chain.items[0];
    return dataset_feature(probe->dataset, probe->record, field->from, &sample, probe->scratch, &ignored) &&
           (needs_trial(field, &sample)
                ? learn_from(&decoder, sample, probe, &ignored)
                : sample.dtype == DTYPE_BYTES || shape_elements(&sample.shape, 0) > 0);
}

static bool find_feature(Field *field, const Probe *probe, Error *error) {
    Sample sample;
    if (!dataset_feature(probe->dataset, probe->record, field->from, &sample, probe->scratch, error))
        return record_blame(probe->record, error);
    if (needs_trial(field, &sample) && !learn_from(field->chain.items, sample, probe, error))
        return false;
    SampleSpec *spec = &field->feature;
    *spec = (SampleSpec){.dtype = sample.dtype, .shape = sample.shape};
    if (field->shape.count > 0) {
        spec->shape = shape_of_sample(field->shape.count, field->shape.at);
        if (sample.dtype == DTYPE_BYTES)
            return REFUSE(error, "shape is for numbers, and \"%s\" holds bytes; give the shape to decode_raw",
                          field->from);
        if (shape_elements(&spec->shape, 0) != shape_elements(&sample.shape, 0))
            return REFUSE(error, "\"%s\" is %s, which cannot have that shape", field->from,
                          shape_describe(sample.dtype, &sample.shape).chars);
    } else if (sample.dtype == DTYPE_BYTES ||
               (probe->dataset->format->has_lists && field->chain.sample_count > 0)) {
        spec->shape.sizes[0] = SIZE_VARIES;
    } else if (probe->dataset->format->has_lists && sample.shape.sizes[0] == 1) {
        spec->shape = (Shape){0};
    }
    return true;
}

static bool check_stackable(Field *field, int64_t memory_limit, Error *error) {
    SampleSpec *spec = &field->sample;
    Text shape = shape_describe(spec->dtype, &spec->shape);
    if (spec->dtype == DTYPE_BYTES)
        return REFUSE(error,
                      "\"%s\" holds bytes; decode them, with `transforms: [decode_image, {resize: 224}]` for "
                      "example, or pass them on with pad_to",
                      field->from);
    if (!shape_is_fixed(&spec->shape))
        return REFUSE(error, "its samples are %s, but a batch needs one size; end with a resize or a crop",
                      shape.chars);
    if (shape_elements(&spec->shape, 0) == 0)
        return REFUSE(error, "its first sample is empty: %s", shape.chars);
    if (field_sample_bytes(field) > memory_limit)
        return REFUSE(error, "one sample, %s, takes %s, and memory_limit is %s", shape.chars,
                      text_size(field_sample_bytes(field)).chars, text_size(memory_limit).chars);
    return !field->layout || shape_name_axes(&spec->shape, field->layout, error);
}

// Leaves in `place` where a failure belongs.
static bool check_chain(Field *field, int64_t rows, int64_t memory_limit, Place *place, Error *error) {
    Transform *transform = field->chain.items;
    field->sample = field->feature;
    field->sample.is_mask = field->is_guide || (field->mask_of && strcmp(field->mask_of, "none") != 0);
    for (; transform < field->chain.items + field->chain.sample_count; transform++) {
        *place = transform->place;
        Shape before = field->sample.shape;
        if (field->layout && !transform->op->takes_bytes &&
            strncmp(field->layout, before.names, MAX_RANK) != 0)
            return REFUSE(error, "%s would take the axes as %s, not as the field's layout, %s",
                          transform->op->name, before.names, field->layout);
        if (!chain_infer(transform, &field->sample, error))
            return false;
    }
    if (!check_stackable(field, memory_limit, error))
        return false;
    View view;
    bool ok = field_view(field, 0, rows, memory_limit, &view, error);
    for (; ok && transform < field->chain.items + field->chain.count; transform++) {
        *place = transform->place;
        transform->mirrors = transform->op->mirrors && transform->op->mirrors(transform->params, &view);
        ok = chain_plan(transform, &view, error);
    }
    view_destroy(&view);
    if (!ok)
        return false;
    *place = field->place;
    if (view.dtype == DTYPE_FLOAT64)
        return REFUSE(error, "a batch cannot hold float64; add `cast: float32`");
    return dtype_holds(view.dtype, field->fill) ||
           REFUSE(error, "fill %g does not fit %s", field->fill, dtype_name(view.dtype));
}

bool field_bind(Field *field, const Probe *probe, int64_t rows, int64_t memory_limit, Problems *problems) {
    Place place = field->place;
    Error error;
    field->feature = (SampleSpec){.dtype = DTYPE_BYTES};
    if (!probe && (field->chain.count == 0 || !field->chain.items[0].op->takes_bytes ||
                   !field->chain.items[0].op->infer))
        return false;
    if ((!probe || find_feature(field, probe, &error)) &&
        check_chain(field, rows, memory_limit, &place, &error))
        return true;
    return problems_add(problems, place, "field \"%s\": %s", field->name, error.message);
}

static bool load_feature(const Field *field, const Dataset *dataset, const Record *record, Sample *sample,
                         SampleContext *context, Error *error) {
    const SampleSpec *feature = &field->feature;
    if (!shelving_load(&field->source, dataset, record, sample, context, error))
        return false;
    // An empty list need not say what it is a list of.
    if (sample->dtype != DTYPE_BYTES && feature->dtype != DTYPE_BYTES &&
        shape_elements(&sample->shape, 0) == 0)
        *sample = sample_dense(feature->dtype, &sample->shape, sample->data);
    bool is_fixed = shape_is_fixed(&feature->shape);
    if (sample->dtype != feature->dtype ||
        (is_fixed && shape_elements(&sample->shape, 0) != shape_elements(&feature->shape, 0)))
        return FAIL_SAMPLE(error, "feature \"%s\" is %s here, but %s in the first sample", field->from,
                           shape_describe(sample->dtype, &sample->shape).chars,
                           shape_describe(feature->dtype, &feature->shape).chars);
    if (is_fixed && !shape_equal(&sample->shape, &feature->shape)) {
        const uint8_t *elements = sample_realize(sample, context, error);
        if (!elements)
            return false;
        *sample = sample_dense(feature->dtype, &feature->shape, elements);
    }
    return true;
}

// Runs the sample transforms from `first` to `end`, after loading the feature if `first` is 0.
static bool run_steps(const Field *field, int first, int end, const Dataset *dataset, const Record *record,
                      Sample *sample, SampleContext *context, Error *error) {
    if (first == 0 && !load_feature(field, dataset, record, sample, context, error))
        return false;
    for (const Transform *step = field->chain.items + first; step < field->chain.items + end; step++) {
        Sample guide;
        bool is_guided = step->op->guide_name && step->op->guide_name(step->params);
        if (is_guided && field->guide != field &&
            !run_steps(field->guide, 0, chain_find(&field->guide->chain, step->random_key), dataset, record,
                       &guide, context, error))
            return false;
        context->guide = field->guide == field ? sample : &guide;
        context->is_mask = field->sample.is_mask;
        bool ok = chain_apply(step, sample, context, error);
        context->guide = NULL;
        if (!ok)
            return false;
    }
    return true;
}

static int count_decoders(const Field *field) {
    return field->chain.sample_count > 0 && field->chain.items[0].op->takes_bytes;
}

// An image's decoder only reads its header, so this is cheap.
static bool load_beside_image(const Field *field, const Dataset *dataset, const Record *record, Sample *mask,
                              SampleContext *context, Error *error) {
    Sample image;
    if (!run_steps(field->image, 0, count_decoders(field->image), dataset, record, &image, context, error) ||
        !run_steps(field, 0, count_decoders(field), dataset, record, mask, context, error))
        return false;
    int rank = op_spatial_rank(&image.shape);
    if (rank != op_spatial_rank(&mask->shape) ||
        memcmp(image.shape.sizes, mask->shape.sizes, rank * sizeof(int64_t)) != 0)
        return FAIL_SAMPLE(error, "\"%s\" is %s, but its mask \"%s\" is %s", field->image->name,
                           shape_describe(image.dtype, &image.shape).chars, field->name,
                           shape_describe(mask->dtype, &mask->shape).chars);
    return true;
}

bool field_load(const Field *field, const Dataset *dataset, const Record *record, Sample *sample,
                SampleContext *context, Error *error) {
    if (field->image && !load_beside_image(field, dataset, record, sample, context, error))
        return false;
    if (!run_steps(field, field->image ? count_decoders(field) : 0, field->chain.sample_count, dataset,
                   record, sample, context, error))
        return false;
    if (sample->dtype == field->sample.dtype && shape_equal(&sample->shape, &field->sample.shape))
        return true;
    const char *hint = NULL;
    for (int i = 0; i < field->chain.sample_count && !hint; i++)
        hint = field->chain.items[i].op->shape_hint;
    return FAIL_SAMPLE(error, "field \"%s\" comes out as %s, not %s%s%s", field->name,
                       shape_describe(sample->dtype, &sample->shape).chars,
                       shape_describe(field->sample.dtype, &field->sample.shape).chars, hint ? "; " : "",
                       hint ? hint : "");
}

int64_t field_sample_bytes(const Field *field) {
    return size_multiply(shape_elements(&field->sample.shape, 0), dtype_size(field->sample.dtype));
}

bool field_view(const Field *field, int end, int64_t rows, int64_t memory_limit, View *view, Error *error) {
    view_init(view, field->sample.dtype, &field->sample.shape, rows, memory_limit);
    return chain_plan_until(&field->chain, end, view, error);
}

uint64_t field_hash(const Field *field, uint64_t hash) {
    return chain_hash(&field->chain, args_hash(field_args, field, text_hash(field->name, hash)));
}
