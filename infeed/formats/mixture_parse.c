#include "infeed/formats/mixture_parse.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/gcd.h"
#include "infeed/dataset/mixture_source.h"

// Weights become whole numbers with twelve digits for the largest. This is part of the order.
#define MAX_WEIGHT 1e12
#define MIN_WEIGHT 1e-9

typedef struct {
    const Value *sources;
    int labels;
} Params;

typedef struct {
    double weight;
    const Value *rename;
} MemberParams;

static const char *const label_choices[] = {"same", "by_name", "as_stored", NULL};

const char mixture_help[] = "Several sources, each with its share of every batch. The features are theirs, "
                            "and source, the place in the list.";

const Arg mixture_args[] = {
    ARG(Params, sources, ARG_VALUE, "a list of sources, each of which may also have `weight` and `rename`"),
    ARG(Params, labels, ARG_CHOICE,
        "what to do if the sources name their classes differently; `same` refuses them", .fallback = "same",
        .choices = label_choices),
    {0},
};

const Arg mixture_member_args[] = {
    ARG(MemberParams, weight, ARG_NUMBER, "in a mixture: its share of the rows, against the other weights",
        .fallback = "1"),
    ARG(MemberParams, rename, ARG_VALUE, "in a mixture: new names for its features, as in {jpg: image}",
        .optional = true),
    {0},
};

static void check_weight(double weight, const Value *given, int number, Problems *problems) {
    if (weight <= 0)
        problems_add(problems, given->place,
                     "the weight of source %d must be more than 0, not %s; to leave a source out, remove it",
                     number, given->text);
    else if (weight < MIN_WEIGHT || weight > MAX_WEIGHT)
        problems_add(problems, given->place, "the weight of source %d must be from %g to %g, not %s", number,
                     MIN_WEIGHT, MAX_WEIGHT, given->text);
}

static void parse_renames(MixtureMember *member, const Value *given, Problems *problems) {
    if (given->kind != VALUE_MAP) {
        problems_add(problems, given->place, "rename must map stored names to new ones, as in {jpg: image}");
        return;
    }
    for (const ValueItem *item = given->items; item && item < given->items + given->count; item++) {
        Rename rename = {item->key->text};
        if (!args_parse_one(&(Arg){.name = "a new name", .type = ARG_TEXT}, item->value, &rename.name,
                            problems))
            continue;
        if (strcmp(rename.name, MIXTURE_FEATURE) == 0)
            problems_add(problems, item->value->place,
                         "a mixture has its own feature \"" MIXTURE_FEATURE "\"; choose another name");
        *ARENA_PUSH(problems->arena, member->renames, member->rename_count) = rename;
    }
}

// Returns its weight.
static double parse_member(MixtureMember *member, const Value *given, SourceParser *parse,
                           const Environment *environment, Problems *problems) {
    Value *own = value_new(problems->arena, VALUE_MAP, given->place),
          *rest = value_new(problems->arena, VALUE_MAP, given->place);
    for (size_t i = 0; given->kind == VALUE_MAP && i < given->count; i++) {
        const ValueItem *item = &given->items[i];
        bool is_own = value_is(item->key, "weight") || value_is(item->key, "rename");
        value_append(problems->arena, is_own ? own : rest, item->key, item->value);
    }
    MemberParams params = {0};
    if (args_parse(mixture_member_args, own, "a source", &params, problems))
        check_weight(params.weight, value_get(own, "weight"), member->number, problems);
    if (params.rename)
        parse_renames(member, params.rename, problems);
    const Value *format = value_get(rest, "format");
    if (format && strcasecmp(format->text, "mixture") == 0)
        problems_add(problems, format->place,
                     "a mixture cannot hold another; list all the sources in one, and multiply the weights");
    else
        member->stored = parse(rest, environment, problems);
    return params.weight;
}

// By a power of ten, so that 0.75 and 0.25 are the same as 3 and 1.
static void make_whole(const double *weights, MixtureMember *members, int count, const Value *sources,
                       Problems *problems) {
    double largest = 0, scale = 1;
    for (int i = 0; i < count; i++)
        largest = fmax(largest, weights[i]);
    while (largest * scale * 10 <= MAX_WEIGHT)
        scale *= 10;
    uint64_t divisor = 0;
    for (int i = 0; i < count; i++) {
        members[i].weight = llround(weights[i] * scale);
        divisor = gcd64(divisor, members[i].weight);
        if (members[i].weight == 0)
            problems_add(problems, value_at(sources, i)->place,
                         "source %d would never be drawn: its weight is %g, and the largest is %g", i,
                         weights[i], largest);
    }
    for (int i = 0; divisor > 0 && i < count; i++)
        members[i].weight /= divisor;
}

Source *mixture_parse(const Value *keys, SourceParser *parse, const Environment *environment,
                      Problems *problems) {
    size_t before = problems->count;
    Params params = {0};
    args_parse(mixture_args, keys, "mixture", &params, problems);
    const Value *sources = params.sources;
    if (!sources)
        return NULL;
    if (sources->kind != VALUE_LIST || sources->count == 0 || sources->count > MIXTURE_MAX_SOURCES) {
        problems_add(problems, sources->place,
                     "sources must be a list of 1 to %d sources, as in [{weight: 3, format: tfrecord, path: "
                     "train-*}, ...]",
                     MIXTURE_MAX_SOURCES);
        return NULL;
    }
    int count = (int)sources->count;
    MixtureMember *members = arena_alloc(problems->arena, count, sizeof *members);
    double weights[MIXTURE_MAX_SOURCES];
    for (int i = 0; i < count; i++) {
        members[i].number = i;
        weights[i] = parse_member(&members[i], value_at(sources, i), parse, environment, problems);
    }
    if (problems->count == before)
        make_whole(weights, members, count, sources, problems);
    if (problems->count == before)
        return mixture_new(members, count, params.labels, problems->arena);
    for (int i = 0; i < count; i++)
        if (members[i].stored)
            source_close(members[i].stored);
    return NULL;
}
