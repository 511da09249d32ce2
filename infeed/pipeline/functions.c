#include "infeed/pipeline/functions.h"

#include "transforms/ops/sample/python.h"

static_assert((int)MAX_FIELDS <= (int)MESSAGE_MAX_ARRAYS, "a map gets every field");

static const PythonFunction *load(Fields *fields, const PythonStep *step, bool is_map, ConfigLocation place,
                                  Python *python, Problems *problems) {
    PythonField names[MAX_FIELDS];
    for (int i = 0; i < fields->count; i++)
        names[i] = (PythonField){fields->at[i].name, fields->at[i].output};
    Error error = {ERROR_INVALID, "this command runs no Python"};
    const PythonFunction *function =
        python ? python_load(python, step->function, step->script, step->args, names,
                             is_map ? fields->count : 0, problems->arena, &error)
               : NULL;
    if (!function) {
        problems->may_pass |= error.kind != ERROR_INVALID;
        problems_add(problems, place, "%s", error.message);
    }
    fields->python = python;
    return function;
}

static void load_map(Fields *fields, const Value *given, Python *python, Problems *problems) {
    PythonStep step = {0};
    Error error;
    fields->map = ARENA_NEW(problems->arena, FieldsMap);
    fields->map->place = given->place;
    if (args_parse(op_python.args, given, "map", &step, problems) &&
        (op_python.prepare(&step, NULL, &error) ||
         problems_add(problems, given->place, "map: %s", error.message)))
        fields->map->function = load(fields, &step, true, given->place, python, problems);
}

void functions_load(Fields *fields, const Value *map, Python *python, Problems *problems) {
    for (EACH_FIELD(field, fields)) {
        for (int i = 0; i < field->chain.sample_count && !field->is_broken; i++) {
            Transform *transform = &field->chain.items[i];
            if (!transform->op->function_name)
                continue;
            PythonStep *step = transform->params;
            step->loaded = load(fields, step, false, transform->place, python, problems);
            transform->content_hash = step->loaded ? step->loaded->hash : 0;
            field->is_broken = !step->loaded;
        }
    }
    if (map && fields->count > 0)
        load_map(fields, map, python, problems);
}

// In the field, and in those that it takes its geometry from.
static void guard(const Field *of, const char *other, Problems *problems) {
    for (Field *field = (Field *)of; field; field = field_before(field)) {
        // A list of objects keeps its length by a rule of its own.
        for (int i = 0; i < field->chain.sample_count && !field->holds_objects; i++) {
            Transform *step = &field->chain.items[i];
            if (!step->op->function_name || step->aligned_with)
                continue;
            step->aligned_with = other;
            Error error;
            if (step->has_resized && !chain_refuse_resizing(step, &error))
                problems_add(problems, step->place, "field \"%s\": %s", field->name, error.message);
        }
    }
}

void functions_guard_sizes(Fields *fields, Problems *problems) {
    for (EACH_FIELD(field, fields)) {
        for (int i = 0; i < field->chain.sample_count; i++)
            if (field->chain.items[i].op->reads_trace)
                guard(field, field->name, problems);
        const Field *partners[] = {field->leader, field->image, field->guide};
        for (size_t i = 0; i < COUNT_OF(partners); i++) {
            if (partners[i] && partners[i] != field) {
                guard(partners[i], field->name, problems);
                guard(field, partners[i]->name, problems);
            }
        }
    }
}

uint64_t functions_hash(const Fields *fields, uint64_t hash) {
    const PythonFunction *function = fields->map ? fields->map->function : NULL;
    return function ? text_hash(function->name, mix64(hash) ^ function->hash) : hash;
}
