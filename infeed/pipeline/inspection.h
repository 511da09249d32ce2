// A tensor transform such as one_hot can ask to see each sample first, so that a bad one is found before it
// joins a block. An inspection is the pass that shows it one.
#pragma once

#include "infeed/pipeline/field.h"
#include "transforms/layout/pass.h"

typedef struct {
    const Field *field;
    const Transform *transform;
    Pass pass;
} Inspection;

typedef struct {
    Inspection *at;
    int count;
    int64_t memory;
} Inspections;

// Needs `inspections_destroy` also after a failure.
bool inspections_plan(Inspections *inspections, const Fields *fields, int64_t memory_limit, Error *error);
void inspections_destroy(Inspections *inspections);

// `elements` are one row of the inspection's field, with slack. Fails if its transform cannot take them.
bool inspection_run(const Inspection *inspection, const uint8_t *elements, Scratch *scratch, Error *error);
