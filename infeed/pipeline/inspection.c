#include "infeed/pipeline/inspection.h"

#include <stdlib.h>

static bool add(Inspections *inspections, const Field *field, int step, int64_t memory_limit, Error *error) {
    Inspection *more = realloc(inspections->at, (inspections->count + 1) * sizeof *more);
    if (!more)
        return FAIL_NO_MEMORY(error);
    inspections->at = more;
    Inspection *inspection = &more[inspections->count++];
    *inspection = (Inspection){field, &field->chain.items[step]};
    View view;
    bool ok = field_view(field, step, 1, memory_limit, &view, error) &&
              view_cast(&view, DTYPE_INT64, error) && pass_plan(&inspection->pass, &view, error);
    view_destroy(&view);
    inspections->memory += inspection->pass.memory;
    return ok || FAIL_AT(error, "field \"%s\": %s checks one sample at a time, unless it has `strict: false`",
                         field->name, inspection->transform->op->name);
}

bool inspections_plan(Inspections *inspections, const Fields *fields, int64_t memory_limit, Error *error) {
    *inspections = (Inspections){0};
    for (EACH_FIELD(field, fields)) {
        for (int i = field->chain.sample_count; i < field->chain.count; i++) {
            const Transform *transform = &field->chain.items[i];
            if (transform->op->inspects && transform->op->inspects(transform->params) &&
                !add(inspections, field, i, memory_limit, error))
                return false;
        }
    }
    return true;
}

void inspections_destroy(Inspections *inspections) {
    while (inspections->count > 0)
        pass_destroy(&inspections->at[--inspections->count].pass);
    free(inspections->at);
    *inspections = (Inspections){0};
}

bool inspection_run(const Inspection *inspection, const uint8_t *elements, Scratch *scratch, Error *error) {
    const Pass *pass = &inspection->pass;
    uint8_t *work = scratch_alloc(scratch, pass->scratch_bytes, error);
    int64_t *seen = work ? scratch_alloc(scratch, pass->elements * (int64_t)sizeof *seen, error) : NULL;
    if (!seen)
        return false;
    pass_run(pass, &(PassData){.out = (uint8_t *)seen, .in = elements}, 0, pass->tile_count, work);
    return inspection->transform->op->accepts(inspection->transform->params, seen, pass->elements, error) ||
           FAIL_AT(error, "field \"%s\"", inspection->field->name);
}
