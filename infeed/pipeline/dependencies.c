#include "infeed/pipeline/dependencies.h"

#include <string.h>

#include "base/log.h"

static Field *find_named(const Fields *fields, Field *field, const char *key, const char *name,
                         Problems *problems) {
    Field *found = name ? fields_find(fields, name, value_get(field->given, key)->place, problems) : NULL;
    field->is_broken |= name && !found;
    return found;
}

static const char *guide_name(const Transform *transform) {
    return transform->op->guide_name ? transform->op->guide_name(transform->params) : NULL;
}

// A guide that does not follow the field is brought to the same geometry by running its own steps.
static bool repeats_step(const Field *field, const Field *guide, const Transform *transform) {
    int step = chain_find(&guide->chain, transform->random_key);
    const char *its_own = step >= 0 ? guide_name(&guide->chain.items[step]) : NULL;
    if (!its_own || strcmp(its_own, guide->name) != 0 || transform->depth || guide->chain.items[step].depth)
        return false;
    return guide == field || !(field->parent || field->leader || field->independent || field->views ||
                               guide->parent || guide->leader || guide->independent || guide->views);
}

static void find_guide(const Fields *fields, Field *field, Problems *problems) {
    for (int i = 0; i < field->chain.sample_count; i++) {
        const Transform *transform = &field->chain.items[i];
        const char *name = guide_name(transform);
        Field *guide = name ? fields_find(fields, name, transform->place, problems) : NULL;
        if (!guide)
            continue;
        if (field->guide && field->guide != guide)
            problems_add(problems, transform->place, "a field's transforms can look at only one other field");
        else if (guide->leader != field && !repeats_step(field, guide, transform))
            problems_add(problems, transform->place,
                         "the field \"%s\" needs the same %s or `follows: %s`, or it would not stay aligned",
                         name, transform->op->name, field->name);
        field->guide = guide;
        guide->is_guide = true;
    }
}

// Returns whether `needed` has any.
static bool inherit_views(Field *field, const Field *needed, Problems *problems) {
    if (!needed || !needed->view_count)
        return false;
    if (field->view_count && field->view_count != needed->view_count)
        field_refuse(field, "views", problems, "it cannot have %d views, since \"%s\" has %d",
                     field->view_count, needed->name, needed->view_count);
    field->view_count = needed->view_count;
    return true;
}

// A field with a parent draws as if its transforms went on the parent's list. Otherwise a second flip would
// always undo the first.
static void set_draws(Field *field, Problems *problems) {
    const Chain *earlier[MAX_FIELDS];
    int count = 0;
    for (const Field *parent = field->parent; parent; parent = parent->parent)
        earlier[count++] = &parent->chain;
    chain_set_keys(&field->chain, earlier, count);
    field->view_count = (int)field->views;
    bool inherits_views = inherit_views(field, field->parent, problems);
    inherits_views |= inherit_views(field, field->leader, problems);
    bool is_own = field->independent || (field->views && !inherits_views);
    field->salt = is_own ? text_hash(field->name, 1) : field->parent ? field->parent->salt : 0;
    if (field->is_broken || chain_is_random(&field->chain))
        return;
    if (field->views > 1 && !inherits_views)
        field_refuse(field, "views", problems, "it has no random transform, so its views would all be equal");
    else if (field->independent)
        field_refuse(field, "independent", problems, "it has no random transform, so it draws nothing");
}

typedef struct {
    Fields *fields;
    Problems *problems;
    Field *path[MAX_FIELDS]; // each needs the next
    int depth;
    bool is_done[MAX_FIELDS];
} Walk;

static bool closes_cycle(const Walk *walk, const Field *field) {
    int first = 0;
    while (first < walk->depth && walk->path[first] != field)
        first++;
    if (first == walk->depth)
        return false;
    Text names = {0};
    for (int i = first; i < walk->depth; i++)
        text_append(&names, "\"%s\" needs ", walk->path[i]->name);
    Field *last = walk->path[walk->depth - 1];
    last->is_broken = true;
    problems_add(walk->problems, last->place, "the fields form a cycle: %s\"%s\"", names.chars, field->name);
    return true;
}

// False if the field is among those that need it.
static bool visit(Walk *walk, Field *field) {
    if (!field || walk->is_done[field - walk->fields->at])
        return true;
    if (closes_cycle(walk, field))
        return false;
    walk->path[walk->depth++] = field;
    if (!visit(walk, field->parent))
        field->parent = NULL;
    if (!visit(walk, field->leader))
        field->leader = NULL;
    // Of a guide that follows this field, only the start is needed.
    if (field->guide && field->guide != field)
        visit(walk, field->guide->parent);
    walk->depth--;
    walk->is_done[field - walk->fields->at] = true;
    field->is_broken |=
        (field->parent && field->parent->is_broken) || (field->leader && field->leader->is_broken);
    set_draws(field, walk->problems);
    return true;
}

static void check_use(const Fields *fields, Field *field, Problems *problems) {
    if (field->output || field->is_broken)
        return;
    bool is_needed = fields->map != NULL;
    for (EACH_FIELD(other, fields))
        is_needed |= other != field && (other->is_broken || other->parent == field ||
                                        other->leader == field || other->guide == field);
    if (!is_needed)
        field_refuse(field, "output", problems, "it is not sent, and no other field uses it");
    else if (field->chain.count > field->chain.sample_count)
        field_refuse(field, "output", problems,
                     "it is not sent, and other fields get it before its tensor transforms, so %s would have "
                     "no effect",
                     field->chain.items[field->chain.sample_count].op->name);
}

static int count_readers(const Fields *fields, const Field *field);

// How often the field looks at the elements of each value that it starts from.
static int count_reads(const Fields *fields, const Field *field) {
    for (int i = 0; i < field->chain.sample_count; i++)
        if (field->chain.items[i].op->only_measures)
            return 0;
    bool makes_views = field->view_count && !(field->parent && field->parent->view_count);
    return count_readers(fields, field) == 0 ? 0 : makes_views ? field->view_count : 1;
}

// How often the elements of each of the field's values are looked at.
static int count_readers(const Fields *fields, const Field *field) {
    int readers = field->output || fields->map;
    for (EACH_FIELD(child, fields))
        readers += child->parent == field ? count_reads(fields, child) : 0;
    return readers;
}

static bool can_share_image(const Fields *fields, const Field *field) {
    const Transform *decoder = field->chain.items;
    return field->source.is_image && !(decoder->op->downscales && decoder->op->downscales(decoder->params)) &&
           count_reads(fields, field) > 0;
}

static void plan_sharing(const Fields *fields, Field *field) {
    for (int i = 0; i < field->chain.sample_count; i++)
        field->decodes_late |= field->chain.items[i].op->decodes_late;
    field->is_reused = count_readers(fields, field) > 1;
    if (!can_share_image(fields, field))
        return;
    int reads = 0;
    const Field *first = NULL;
    for (EACH_FIELD(other, fields)) {
        if (other->source.key == field->source.key && can_share_image(fields, other)) {
            reads += count_reads(fields, other);
            first = first ? first : other;
        }
    }
    field->shares_image_of = reads > 1 ? first : NULL;
}

void dependencies_resolve(Fields *fields, Problems *problems) {
    for (EACH_FIELD(field, fields)) {
        field->parent = find_named(fields, field, "from_field", field->from_field, problems);
        field->leader = find_named(fields, field, "follows", field->follows, problems);
    }
    for (EACH_FIELD(field, fields))
        find_guide(fields, field, problems);
    Walk walk = {.fields = fields, .problems = problems};
    for (EACH_FIELD(field, fields))
        visit(&walk, field);
    for (EACH_FIELD(field, fields)) {
        check_use(fields, field, problems);
        plan_sharing(fields, field);
    }
}

static bool is_picture(const Field *field) {
    return field->output && field->sample.shape.rank >= 2 && !field->holds_objects &&
           !field->sample.is_mask && !field->image && !value_get(field->given, "independent");
}

static bool start_alike(const Field *a, const Field *b) {
    if (a->parent || b->parent)
        return field_root(a) == field_root(b);
    return a->source.key == b->source.key &&
           (a->source.is_image || chain_hash(&a->chain, chain_count_decoders(&a->chain), 0) ==
                                      chain_hash(&b->chain, chain_count_decoders(&b->chain), 0));
}

static const Transform *find_shared_draw(const Field *a, const Field *b) {
    if (!fields_draw_alike(a, b) || !start_alike(a, b))
        return NULL;
    for (const Transform *step = a->chain.items; step < a->chain.items + a->chain.sample_count; step++) {
        int twin = chain_find(&b->chain, step->random_key);
        if (transform_is_random(step) && twin >= 0 && transform_is_random(&b->chain.items[twin]))
            return step;
    }
    return NULL;
}

void dependencies_warn_of_shared_draws(const Fields *fields, const char *pipeline) {
    for (EACH_FIELD(field, fields)) {
        const Transform *shared = NULL;
        const Field *other = fields->at;
        while (other < field &&
               !(is_picture(field) && is_picture(other) && (shared = find_shared_draw(field, other))))
            other++;
        if (shared)
            log_warning("pipeline %s: the fields \"%s\" and \"%s\" start from one image and draw the same "
                        "numbers in %s; give \"%s\" `independent: true` to make them differ, or "
                        "`independent: false` if this is meant",
                        pipeline, other->name, field->name, shared->op->name, field->name);
    }
}
