// A pipeline's Python functions: its fields' `python` steps, and its `map`.
#pragma once

#include "infeed/pipeline/field.h"
#include "infeed/python/python.h"

// Imports them all. `map` may be NULL. It comes before `dependencies_resolve`, since `map` reads every field.
void functions_load(Fields *fields, const Value *map, Python *python, Problems *problems);

// Forbids functions to change a size that another field must keep up with, as far as that is known yet.
void functions_guard_sizes(Fields *fields, Problems *problems);

// Adds the `map`. The steps are in their fields' hashes.
uint64_t functions_hash(const Fields *fields, uint64_t hash);
