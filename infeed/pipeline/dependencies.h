// Which fields need which, and what follows from that: their views, their draws and the work that they share.
#pragma once

#include "infeed/pipeline/field.h"

// Afterwards, following `parent` and `leader` never leads in a circle.
void dependencies_resolve(Fields *fields, Problems *problems);

// Once the types are known: warns of two images that draw the same numbers without having said so.
void dependencies_warn_of_shared_draws(const Fields *fields, const char *pipeline);
