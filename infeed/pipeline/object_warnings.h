// Warns of lists of objects that are allowed, but seem not to stay aligned with their image or their boxes.
#pragma once

#include "infeed/pipeline/field.h"

// For a field that is sent, once the types of all are known.
void object_warnings_check(const Fields *fields, const Field *field, const char *pipeline);
