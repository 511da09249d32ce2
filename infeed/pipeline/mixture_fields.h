// The fields' types are learnt from a mixture's first source. These see to it that the others fit them.
#pragma once

#include "infeed/pipeline/probe.h"

// Before the shape rules run. Refuses a field whose feature some source lacks or has with another type, and
// leaves open the sizes that differ. Fails only if a source cannot be read.
bool mixture_fields_compare(Fields *fields, const Source *source, Budget *budget, Problems *problems,
                            Error *error);

// Once the fields are known to be sound. Fails unless each source gives a row.
bool mixture_fields_try(const Fields *fields, const Source *source, int64_t memory_limit, Error *error);
