// The configuration that `infeedd inspect` suggests.
#pragma once

#include "infeed/inspect/discover.h"
#include "infeed/inspect/survey.h"

// Whether any feature makes a field without a decision of the user's.
bool starter_has_field(const Survey *survey);

// Prints one entry of `pipelines`. Sizes and labels follow `training`, so that all splits suit one model.
void starter_print(const Split *split, const Dataset *dataset, const Survey *survey, const Survey *training);
