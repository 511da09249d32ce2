#include "transforms/chain.h"

#include <string.h>

static const Op *find_op(const Value *name, Problems *problems) {
    const char **names = NULL;
    size_t count = 0;
    for (const Op *const *op = ops; *op; op++) {
        if (value_is(name, (*op)->name))
            return *op;
        *ARENA_PUSH(problems->arena, names, count) = (*op)->name;
    }
    problems_add(problems, name->place, "unknown transform \"%s\"; %s", name->text,
                 strchr(name->text, ':') ? "put a space after the colon"
                                         : text_suggest(name->text, names, count).chars);
    return NULL;
}

static void parse_transform(Chain *chain, const Value *item, Problems *problems) {
    if (item->kind != VALUE_SCALAR && (item->kind != VALUE_MAP || item->count != 1)) {
        problems_add(problems, item->place,
                     "a transform is a name, or one name with its arguments indented under it, as in "
                     "\"- resize: {size: 224}\"");
        return;
    }
    const Value *name = item->kind == VALUE_MAP ? item->items[0].key : item;
    const Value *given =
        item->kind == VALUE_MAP ? item->items[0].value : value_new(problems->arena, VALUE_NULL, item->place);
    const Op *op = find_op(name, problems);
    if (!op)
        return;
    void *params = arena_alloc(problems->arena, 1, op->params_size);
    args_parse(op->args, given, op->name, params, problems);
    if (op->apply && chain->sample_count < chain->count) {
        problems_add(problems, name->place,
                     "%s works on one sample, so it must come before %s, which works on a block", op->name,
                     chain->items[chain->sample_count].op->name);
        return;
    }
    if (chain->count == CHAIN_MAX_TRANSFORMS) {
        problems_add(problems, name->place, "a field may have at most %d transforms", CHAIN_MAX_TRANSFORMS);
        return;
    }
    // The field has no part in the key, so an image and its mask draw the same numbers.
    uint64_t occurrence = 0;
    for (int i = 0; i < chain->count; i++)
        occurrence += chain->items[i].op == op;
    chain->items[chain->count++] =
        (Transform){op, params, name->place, .random_key = text_hash(op->name, occurrence)};
    chain->sample_count += op->apply != NULL;
}

bool chain_parse(Chain *chain, const Value *list, Problems *problems) {
    size_t before = problems->count;
    for (size_t i = 0; i < value_length(list); i++) {
        const Value *item = value_at(list, i);
        if (item->kind == VALUE_LIST)
            chain_parse(chain, item, problems);
        else
            parse_transform(chain, item, problems);
    }
    return problems->count == before;
}

static bool blame(const Transform *transform, DType dtype, const Shape *shape, Error *error) {
    return FAIL_AT(error, "%s on %s", transform->op->name, shape_describe(dtype, shape).chars);
}

static bool infer(const Transform *transform, SampleSpec *spec, Error *error) {
    const Op *op = transform->op;
    if (op->takes_bytes != (spec->dtype == DTYPE_BYTES) && !op->takes_anything)
        return REFUSE(error, op->takes_bytes ? "this is already decoded"
                                             : "decode the bytes first, with decode_image for example");
    if (op->infer)
        return op->infer(transform->params, spec, error);
    *spec = transform->learned;
    return true;
}

bool chain_infer(const Transform *transform, SampleSpec *spec, Error *error) {
    SampleSpec before = *spec;
    if (!infer(transform, spec, error))
        return blame(transform, before.dtype, &before.shape, error);
    spec->is_mask |= before.is_mask;
    return true;
}

bool chain_apply(const Transform *transform, Sample *sample, SampleContext *context, Error *error) {
    const Op *op = transform->op;
    const SampleSpec *learned = &transform->learned;
    if (!op->takes_bytes && !op->takes_anything && shape_elements(&sample->shape, 0) == 0)
        return FAIL_SAMPLE(error, "%s got an empty sample, %s", op->name,
                           shape_describe(sample->dtype, &sample->shape).chars);
    context->random = (Random){.occasion = context->occasion, .key = transform->random_key};
    if (!op->apply(transform->params, sample, context, error))
        return false;
    if (op->infer || (sample->dtype == learned->dtype && sample->shape.rank == learned->shape.rank))
        return true;
    return FAIL_SAMPLE(error, "%s gives %s here, but %s in the first sample", op->name,
                       shape_describe(sample->dtype, &sample->shape).chars,
                       shape_describe(learned->dtype, &learned->shape).chars);
}

int chain_find(const Chain *chain, uint64_t random_key) {
    for (int i = 0; i < chain->count; i++)
        if (chain->items[i].random_key == random_key)
            return i;
    return -1;
}

bool chain_plan(const Transform *transform, View *view, Error *error) {
    DType dtype = view->dtype;
    Shape shape = view->shape;
    if (!transform->op->plan(transform->params, view, error))
        return blame(transform, dtype, &shape, error);
    view_settle(view, view->original_place);
    int64_t row_bytes = size_multiply(shape_elements(&view->shape, 0), dtype_size(view->dtype)) / view->rows;
    if (row_bytes <= view->memory_limit)
        return true;
    error_format(error, ERROR_INVALID, "the result, %s, takes %s for each row, and memory_limit is %s",
                 shape_describe(view->dtype, &view->shape).chars, text_size(row_bytes).chars,
                 text_size(view->memory_limit).chars);
    return blame(transform, dtype, &shape, error);
}

bool chain_plan_until(const Chain *chain, int end, View *view, Error *error) {
    for (int i = chain->sample_count; i < end; i++)
        if (!chain_plan(&chain->items[i], view, error))
            return false;
    return true;
}

uint64_t chain_hash(const Chain *chain, uint64_t hash) {
    for (const Transform *transform = chain->items; transform < chain->items + chain->count; transform++)
        hash = args_hash(transform->op->args, transform->params, text_hash(transform->op->name, hash));
    return hash;
}
