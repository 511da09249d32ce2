// Reads a list of transforms, and prepares them.
#include <string.h>

#include "transforms/ops/chain.h"

#define PROBABILITY "probability"

const Arg op_common_args[] = {
    ARG(Transform, probability, ARG_NUMBER, "the share of samples that it is applied to", .fallback = "1",
        .min = 0, .max = 1),
    {0},
};

typedef struct {
    int depth, branch;
} Nesting;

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

static bool has_arg(const Op *op, const char *name) {
    const Arg *arg = op->args;
    while (arg->name && strcmp(arg->name, name) != 0)
        arg++;
    return arg->name != NULL;
}

// Takes `probability` out of the arguments, unless the op has its own.
static const Value *take_probability(Transform *transform, const Value *given, Problems *problems) {
    const ValueItem *found = value_find(given, PROBABILITY);
    if (!found || has_arg(transform->op, PROBABILITY))
        return given;
    if (transform->op->apply)
        args_parse_one(op_common_args, found->value, &transform->probability, problems);
    else
        problems_add(problems, found->key->place, "%s works on a whole block, so it takes no probability",
                     transform->op->name);
    Value *rest = value_new(problems->arena, VALUE_MAP, given->place);
    for (const ValueItem *item = given->items; item < given->items + given->count; item++)
        if (item != found)
            value_append(problems->arena, rest, item->key, item->value);
    return rest;
}

static bool has_room(const Chain *chain, const Transform *transform, Problems *problems) {
    const Op *op = transform->op;
    if (!op->apply && transform->depth > 0)
        return problems_add(problems, transform->place,
                            "%s works on a block, so it cannot differ between samples; move it out of one_of",
                            op->name);
    if (op->apply && chain->sample_count < chain->count)
        return problems_add(problems, transform->place,
                            "%s works on one sample, so it must come before %s, which works on a block",
                            op->name, chain->items[chain->sample_count].op->name);
    return chain->count < CHAIN_MAX_TRANSFORMS ||
           problems_add(problems, transform->place, "a field may have at most %d transforms",
                        CHAIN_MAX_TRANSFORMS);
}

static void parse_list(Chain *chain, const Value *list, Nesting nesting, Problems *problems);

static void parse_transform(Chain *chain, const Value *item, Nesting nesting, Problems *problems) {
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
    Transform parsed = {.op = op,
                        .params = arena_alloc(problems->arena, 1, op->params_size),
                        .given = given,
                        .place = name->place,
                        .probability = 1,
                        .depth = nesting.depth,
                        .branch = nesting.branch};
    bool is_valid =
        args_parse(op->args, take_probability(&parsed, given, problems), op->name, parsed.params, problems);
    if (!has_room(chain, &parsed, problems))
        return;
    Transform *transform = &chain->items[chain->count++];
    *transform = parsed;
    chain->sample_count += op->apply != NULL;
    Error error;
    if (is_valid && op->prepare && !op->prepare(transform->params, &transform->content_hash, &error))
        is_valid = problems_add(problems, name->place, "%s: %s", op->name, error.message);
    const Value *branches = is_valid && op->branches ? op->branches(transform->params) : NULL;
    for (; transform->branch_count < (int)value_length(branches); transform->branch_count++)
        parse_list(chain, value_at(branches, transform->branch_count),
                   (Nesting){nesting.depth + 1, transform->branch_count}, problems);
    transform->span = (int)(chain->items + chain->count - transform);
}

static void parse_list(Chain *chain, const Value *list, Nesting nesting, Problems *problems) {
    for (size_t i = 0; i < value_length(list); i++) {
        const Value *item = value_at(list, i);
        (item->kind == VALUE_LIST ? parse_list : parse_transform)(chain, item, nesting, problems);
    }
}

bool chain_parse(Chain *chain, const Value *list, Problems *problems) {
    size_t before = problems->count;
    parse_list(chain, list, (Nesting){0}, problems);
    chain_set_keys(chain, NULL, 0);
    return problems->count == before;
}

void chain_destroy(Chain *chain) {
    for (Transform *transform = chain->items; transform < chain->items + chain->count; transform++)
        if (transform->op->destroy)
            transform->op->destroy(transform->params);
    chain->count = chain->sample_count = 0;
}

static uint64_t count_uses(const Op *op, const Chain *chain, int end) {
    uint64_t uses = 0;
    for (int i = 0; i < end; i++)
        uses += chain->items[i].op == op;
    return uses;
}

// The field has no part in the key, so an image and a mask with the same steps draw the same numbers.
void chain_set_keys(Chain *chain, const Chain *const *earlier, int count) {
    for (int i = 0; i < chain->count; i++) {
        const Op *op = chain->items[i].op;
        uint64_t occurrence = count_uses(op, chain, i);
        for (int j = 0; j < count; j++)
            occurrence += count_uses(op, earlier[j], earlier[j]->sample_count);
        chain->items[i].random_key = text_hash(op->name, occurrence);
    }
}
