// `infeedd check --data`: every sample of a pipeline, read and decoded once.
#pragma once

#include "config/config.h"
#include "infeed/engine/plan.h"

// Prints the bad samples and the labels' ranges. Fails if a stream of this plan would.
bool check_data(const Config *config, const Plan *plan, Error *error);
