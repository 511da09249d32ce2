// Learns the types of a pipeline's features from its first samples.
#pragma once

#include "infeed/pipeline.h"

// Opens the dataset, and binds the fields that have `parsed` as far as it can. False if there is no data.
bool probe_bind_fields(Pipeline *pipeline, const bool *parsed, int64_t memory_limit, Problems *problems);
