#include "infeed/pipeline/field.h"

#include <stdarg.h>
#include <string.h>

const Arg field_args[] = {
    ARG(Field, from, ARG_TEXTS,
        "the feature to read, by default the field's name; `a;b` takes the first that a sample has, and [a, "
        "b] stacks them on a new last axis",
        .optional = true),
    ARG(Field, from_field, ARG_TEXT,
        "instead of `from`: the field to start from, as its sample transforms leave it", .optional = true),
    ARG(Field, follows, ARG_TEXT,
        "the field whose crops, flips, resizes, padding and warps this field gets too", .optional = true),
    ARG(Field, transforms, ARG_VALUE,
        "the list of transforms, which run in order; a list inside it is spliced in", .optional = true),
    ARG(Field, output, ARG_BOOL, "false computes the field for other fields to use, and does not send it",
        .fallback = "true"),
    ARG(Field, independent, ARG_BOOL, "true gives the field random draws of its own", .fallback = "false"),
    ARG(Field, views, ARG_INT,
        "how many independent random results of each sample to give, on an axis V after the batch axis",
        .optional = true, .min = 1, .max = MAX_VIEWS),
    ARG(Field, shape, ARG_INTS, "the shape of a feature that is a list of numbers", .optional = true,
        .min = 1, .max = 1e12),
    ARG(Field, layout, ARG_TEXT, "a letter for each axis of a sample, such as CHW, for the tensor transforms",
        .optional = true),
    ARG(Field, mask_of, ARG_TEXT,
        "the field that this mask must stay aligned with, or `none`; after decode_mask, the default is the "
        "first image",
        .optional = true),
    ARG(Field, fill, ARG_NUMBER,
        "what the rows hold where _valid is false, and what shows where the field that it follows was padded",
        .fallback = "0"),
    {0},
};

bool field_refuse(Field *field, const char *key, Problems *problems, const char *format, ...) {
    Error error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.message, sizeof error.message, format, arguments);
    va_end(arguments);
    const Value *value = value_get(field->given, key);
    field->is_broken = true;
    return problems_add(problems, value ? value->place : field->place, "field \"%s\": %s", field->name,
                        error.message);
}

static void describe_source(Field *field, const Caches *caches, Problems *problems) {
    const Value *from = value_get(field->given, "from");
    bool is_stack = field->from.count > 0 && from->kind == VALUE_LIST;
    field->place = from ? from->place : field->place;
    if (field->from.count > MAX_STACKED)
        field_refuse(field, "from", problems, "at most %d features can be stacked", MAX_STACKED);
    if (field->from.count == 0 || field->from.count > MAX_STACKED)
        field->from = (Texts){&field->name, 1};
    const Transform *first = field->chain.items;
    FeatureName name = feature_name_parse(field->from, is_stack, problems->arena);
    // No built-in sample transform has a use for a lone number.
    name.keeps_text = first->op && first->op->apply && (first->op->infer || !first->op->function_name);
    bool is_image = first->op && first->op->opens_image;
    field->source =
        feature_cache_describe(name, is_image, is_image ? first->op->image_use : IMAGE_AS_RGB, caches);
    if (caches->sizes[CACHE_DECODED] && first->op && first->op->downscales &&
        first->op->downscales(first->params))
        problems_add(problems, first->place,
                     "the decoded cache holds images at full size, so it would change what `downscale` "
                     "gives; drop one of the two, or use `cache: {seek: SIZE}`");
}

static void parse_field(Field *field, const ValueItem *item, const Caches *caches, Problems *problems) {
    *field = (Field){.name = item->key->text, .place = item->key->place, .given = item->value};
    size_t before = problems->count;
    if (field->name[0] == '_' || !field->name[0])
        problems_add(problems, field->place,
                     "a field needs a name that does not start with _, like those of _id and _valid");
    args_parse(field_args, item->value, "a field", field, problems);
    chain_parse(&field->chain, field->transforms, problems);
    if (field->shape.count >= MAX_RANK)
        problems_add(problems, field->place, "a sample may have at most %d axes", MAX_RANK - 1);
    if (!field->from_field)
        describe_source(field, caches, problems);
    else if (field->from.count || field->shape.count)
        field_refuse(field, "from_field", problems, "it reads no feature, so it takes no `%s`",
                     field->from.count ? "from" : "shape");
    field->is_broken = problems->count > before;
}

void fields_parse(Fields *fields, const Value *given, const Caches *caches, Problems *problems) {
    if (given->kind != VALUE_MAP || given->count == 0 || given->count > MAX_FIELDS) {
        problems_add(problems, given->place,
                     "fields must map 1 to %d names to their descriptions, as in {label: {}}", MAX_FIELDS);
        return;
    }
    *fields = (Fields){arena_alloc(problems->arena, given->count, sizeof(Field)), (int)given->count};
    for (int i = 0; i < fields->count; i++)
        parse_field(&fields->at[i], &given->items[i], caches, problems);
}

void fields_destroy(Fields *fields) {
    for (EACH_FIELD(field, fields))
        chain_destroy(&field->chain);
}

Field *fields_find(const Fields *fields, const char *name, ConfigLocation place, Problems *problems) {
    const char *names[MAX_FIELDS];
    for (int i = 0; i < fields->count; i++)
        if (strcmp(names[i] = fields->at[i].name, name) == 0)
            return &fields->at[i];
    problems_add(problems, place, "there is no field \"%s\"; %s", name,
                 text_suggest(name, names, fields->count).chars);
    return NULL;
}

Field *field_root(const Field *field) {
    while (field->parent)
        field = field->parent;
    return (Field *)field;
}

Field *field_origin(const Field *field) {
    while (field_before(field))
        field = field_before(field);
    return (Field *)field;
}

bool fields_hold_objects(const Fields *fields) {
    for (EACH_FIELD(field, fields))
        if (field->holds_objects)
            return true;
    return false;
}

const Transform *field_find_step(const Field *field, const Op *op) {
    for (; field; field = field->parent)
        for (int i = field->chain.sample_count - 1; i >= 0; i--)
            if (field->chain.items[i].op == op)
                return &field->chain.items[i];
    return NULL;
}

Shape field_row_shape(const Field *field) {
    return field->view_count ? shape_with_axis(&field->sample.shape, 'V', field->view_count)
                             : field->sample.shape;
}

int64_t field_row_bytes(const Field *field) {
    return size_multiply(shape_elements(&field->sample.shape, 0),
                         max64(field->view_count, 1) * dtype_size(field->sample.dtype));
}

bool field_view(const Field *field, int end, int64_t rows, int64_t memory_limit, View *view, Error *error) {
    Shape shape = field_row_shape(field);
    view_init(view, field->sample.dtype, &shape, rows, memory_limit);
    return chain_plan_until(&field->chain, end, view, error);
}

uint64_t field_hash(const Field *field, uint64_t hash) {
    hash = args_hash(field_args, field, text_hash(field->name, hash));
    return chain_hash(&field->chain, field->chain.count, hash + field->source.name.is_stack);
}
