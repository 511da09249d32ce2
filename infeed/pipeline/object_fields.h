// Fields that hold a list with an entry for each of a sample's objects: boxes, and what follows them.
#pragma once

#include "infeed/pipeline/field.h"

// Once the fields know their parents and leaders: finds those that hold objects, and the lists they read.
void object_fields_resolve(Fields *fields, const Caches *caches, Problems *problems);

// The shape rule for following, in a field that holds objects.
bool object_fields_infer(const Field *field, SampleSpec *spec, Error *error);

// Once their types are known. Refuses or warns of what would not stay aligned.
void object_fields_check(const Fields *fields, const char *pipeline, Problems *problems);
