// Learns what a Python function gives, which no shape rule can tell, by running it on the first few samples.
#pragma once

#include "infeed/pipeline/probe.h"

// For the field's first step that is not learnt yet. All that comes before it must have passed its shape
// rule. The probe's record is lost.
bool trial_run_step(Probe *probe, const Fields *fields, Field *field, Error *error);

// Sets the `sample` of each field that is sent to what the `map` makes of it.
bool trial_run_map(Probe *probe, Fields *fields, Error *error);
