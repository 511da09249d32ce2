// Works out the fields' types and shapes, from the transforms' shape rules and a few of the source's samples.
#pragma once

#include "infeed/pipeline/field.h"

// Also checks the tensor transforms on a block of `rows`. Without a source, or if that cannot be read, the
// fields are checked as far as they can be. Fails only in the second case, with the reason in `error`.
bool field_types_learn(Fields *fields, const Source *source, int64_t rows, int64_t memory_limit,
                       Problems *problems, Error *error);
