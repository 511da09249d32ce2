// The names behind a pipeline's labels: those of its source, and those of its `class_index` steps.
#pragma once

#include "infeed/pipeline/field.h"

// Gives each `class_index` step the classes that its `classes` names.
void classes_load_given(Fields *fields, Problems *problems);

// Gives the other steps the distinct values of the whole dataset, whatever the source's range.
void classes_collect(Fields *fields, const Source *source, int64_t memory_limit, Problems *problems);

// Those of the last `class_index` on the field's way from its feature; none if it has no such step.
Paths classes_of_field(const Field *field);

// Whether the field's numbers seem to be those that the source's classes name.
bool classes_are_stored_for(const Field *field);

// What a client gets as `classes`.
Paths classes_of_pipeline(const Fields *fields, const Source *source);
