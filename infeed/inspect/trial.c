#include "infeed/inspect/trial.h"

#include "infeed/pipeline/classes.h"
#include "infeed/pipeline/dependencies.h"
#include "infeed/pipeline/field_types.h"
#include "infeed/pipeline/mask_alignment.h"
#include "infeed/pipeline/object_fields.h"
#include "infeed/pipeline/row.h"

enum { TRIES = 8 };

static bool evaluate_some(const Fields *fields, const Source *source, int64_t memory_limit, Error *error) {
    Budget budget = {.limit = memory_limit};
    Scratch scratch = {.budget = &budget};
    Inspections inspections;
    bool is_planned = inspections_plan(&inspections, fields, memory_limit, error), ok = false;
    for (uint64_t i = 0; is_planned && !ok && i < TRIES; i++) {
        Row row = {.fields = fields,
                   .inspections = &inspections,
                   .source = source,
                   .sample_key.id = (source->sample_count - 1) * i / (TRIES - 1),
                   .scratch = &scratch};
        ok = row_check(&row, error);
        scratch_reset(&scratch);
    }
    inspections_destroy(&inspections);
    scratch_destroy(&scratch);
    return ok;
}

void trial_run(const Value *given, const Source *source, int64_t memory_limit, Problems *problems) {
    Fields fields = {0};
    Caches none = {0};
    Error error;
    fields_parse(&fields, given, &none, problems);
    classes_load_given(&fields, problems);
    dependencies_resolve(&fields, problems);
    object_fields_resolve(&fields, &none, problems);
    bool ok = field_types_learn(&fields, source, 1, memory_limit, problems, &error);
    if (ok && problems->count == 0)
        mask_alignment_check(&fields, problems);
    if (!ok || (problems->count == 0 && !evaluate_some(&fields, source, memory_limit, &error)))
        problems_add(problems, given->place, "%s", error.message);
    fields_destroy(&fields);
}
