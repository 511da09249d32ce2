// The transforms of a starter's fields.
#pragma once

#include <stdio.h>

#include "daemon/commands/inspect/suggestion.h"

// Prints the field's `transforms`, if it needs any.
void suggest_steps_print(FILE *out, const Suggestion *suggestion, const FeatureSurvey *feature);
